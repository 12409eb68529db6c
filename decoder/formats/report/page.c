#include "decoder/formats/report/page.h"

#define FILE_BYTES(name) ".incbin \"decoder/formats/report/page/" name "\"\n"
#define EMBED(symbol, files) __asm__(".pushsection .rodata\n" #symbol ":\n" files ".byte 0\n.popsection")

__attribute__((visibility("hidden"))) extern const char page_html[], page_style[], page_script[];
EMBED(page_html, FILE_BYTES("page.html"));
EMBED(page_style, FILE_BYTES("page.css"));
EMBED(page_script, FILE_BYTES("common.js") FILE_BYTES("lanes.js") FILE_BYTES("slowest.js")
			   FILE_BYTES("flames.js") FILE_BYTES("main.js"));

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
