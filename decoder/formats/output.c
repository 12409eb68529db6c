#include "decoder/formats/output.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "bundle/clock.h"
#include "bundle/file.h"
#include "bundle/text.h"

#define NUMBER_MAX_BYTES 24

Output *output_new(int fd)
{
	Output *out = g_new(Output, 1);

	out->fd = fd;
	out->error = NULL;
	out->replaces = false;
	out->needs_comma = false;
	out->used = 0;
	return out;
}

void output_free(Output *out)
{
	if (out)
		error_free(out->error);
	g_free(out);
}

void output_flush(Output *out)
{
	output_large(out, NULL, 0);
}

void output_large(Output *out, const void *data, size_t size)
{
	if (out->replaces && ftruncate(out->fd, 0) < 0)
		out->error = error_errno(errno, "cannot empty it");
	out->replaces = false;
	out->error =
		out->error
			?: file_write_all(out->fd, (struct bytes){ (const uint8_t *)out->buffer, out->used });
	out->used = 0;
	if (size > OUTPUT_BUFFER_BYTES / 2)
		out->error = out->error ?: file_write_all(out->fd, (struct bytes){ data, size });
	else if (size)
		memcpy(out->buffer, data, out->used = size);
}

struct error *output_finish(Output *out)
{
	output_flush(out);
	return g_steal_pointer(&out->error);
}

void output_printf(Output *out, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	output_text(out, text);
}

void output_spaces(Output *out, size_t count)
{
	for (size_t part; count; count -= part) {
		part = MIN(count, OUTPUT_BUFFER_BYTES);
		memset(output_reserve(out, part), ' ', part);
		out->used += part;
	}
}

static size_t plain_length(const char *text)
{
	size_t length = 0;

	while (text[length] >= ' ' && text[length] <= '~')
		length++;
	return length;
}

void output_name(Output *out, const char *name, size_t width)
{
	size_t columns = plain_length(name);

	if (name[columns]) {
		g_autofree char *printable = text_printable(name);

		output_text(out, printable);
		columns = g_utf8_strlen(printable, -1);
	} else {
		output_bytes(out, name, columns);
	}
	output_spaces(out, width - MIN(width, columns));
}

static size_t decimal_digits(uint64_t number)
{
	size_t digits = 1;

	for (; number >= 10000; number /= 10000)
		digits += 4;
	return digits + (number >= 10) + (number >= 100) + (number >= 1000);
}

/* Exactly `digits` digits, two at a time. */
static void put_digits(Output *out, uint64_t number, size_t digits)
{
	static const char pairs[] =
		"00010203040506070809101112131415161718192021222324252627282930313233343536373839"
		"40414243444546474849505152535455565758596061626364656667686970717273747576777879"
		"8081828384858687888990919293949596979899";
	char *text = output_reserve(out, NUMBER_MAX_BYTES);

	out->used += digits;
	for (; digits >= 2; digits -= 2, number /= 100)
		memcpy(text + digits - 2, pairs + 2 * (number % 100), 2);
	if (digits)
		text[0] = (char)('0' + number);
}

void output_number(Output *out, uint64_t number, size_t width)
{
	size_t digits = decimal_digits(number);

	output_spaces(out, width - MIN(width, digits));
	put_digits(out, number, digits);
}

void output_hex(Output *out, uint64_t number)
{
	size_t digits = (67 - __builtin_clzll(number | 1)) / 4;
	char *text = output_reserve(out, NUMBER_MAX_BYTES);

	out->used += 2 + digits;
	text[0] = '0';
	text[1] = 'x';
	for (; digits; number >>= 4)
		text[1 + digits--] = "0123456789abcdef"[number & 15];
}

static uint64_t put_sign(Output *out, int64_t number)
{
	if (number >= 0)
		return number;
	output_text(out, "-");
	return -(uint64_t)number;
}

void output_signed(Output *out, int64_t number)
{
	output_number(out, put_sign(out, number), 0);
}

void output_time(Output *out, int64_t ns)
{
	uint64_t magnitude = put_sign(out, ns);

	output_number(out, magnitude / NS_PER_SECOND, 0);
	output_text(out, ".");
	put_digits(out, magnitude % NS_PER_SECOND, 9);
	output_text(out, "s");
}

/* Three digits, rounded. It does without printf, since `calls` has a duration on every row. */
const char *duration_format(uint64_t ns, char out[DURATION_TEXT_BYTES])
{
	static const char units[][4] = { " ns", " us", " ms", " s" };
	uint64_t value = ns;
	size_t dropped = 0;

	for (uint64_t rest = ns; value >= 1000 && dropped < 9; dropped++, rest /= 10)
		value = rest / 10 + (rest % 10 >= 5);

	size_t digits = decimal_digits(value), decimals = (3 - dropped % 3) % 3,
	       length = digits + (decimals > 0);

	for (size_t i = length; i--;) {
		bool point = decimals && i == digits - decimals;

		out[i] = (char)(point ? '.' : '0' + value % 10);
		value /= point ? 1 : 10;
	}
	memcpy(out + length, units[(dropped + 2) / 3], sizeof(units[0]));
	return out;
}
