#include "decoder/formats/report/page.h"

static const char page_html[] = {
#embed "page/page.html" suffix(, )
	0
};

static const char page_style[] = {
#embed "page/page.css" suffix(, )
	0
};

static const char page_script[] = {
#embed "page/common.js" suffix(, )
#embed "page/lanes.js" suffix(, )
#embed "page/slowest.js" suffix(, )
#embed "page/flames.js" suffix(, )
#embed "page/main.js" suffix(, )
	0
};

#define STYLE_SLOT "@STYLE@"
#define DATA_SLOT "@DATA@"
#define SCRIPT_SLOT "@SCRIPT@"

static const char *after(const char *slot)
{
	return strstr(page_html, slot) + strlen(slot);
}

static void write_until(Output *out, const char *from, const char *slot)
{
	output_bytes(out, from, strstr(from, slot) - from);
}

void page_write_start(Output *out)
{
	write_until(out, page_html, STYLE_SLOT);
	output_text(out, page_style);
	write_until(out, after(STYLE_SLOT), DATA_SLOT);
}

void page_write_end(Output *out)
{
	write_until(out, after(DATA_SLOT), SCRIPT_SLOT);
	output_text(out, page_script);
	output_text(out, after(SCRIPT_SLOT));
}
