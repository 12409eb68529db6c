BUNDLE_OBJECTS := $(call objects,bundle/*.c)
BUNDLE_LIBS := -larchive -lcjson -lzstd -lxxhash -lglib-2.0 -lm
