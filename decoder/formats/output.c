#include "decoder/formats/output.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "bundle/clock.h"
#include "bundle/decimal.h"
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

void output_many_spaces(Output *out, size_t count)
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

void output_number(Output *out, uint64_t number, size_t width)
{
	if (width)
		output_spaces(out, width - MIN(width, decimal_digits(number)));
	output_keep(out, decimal_put(output_reserve(out, DECIMAL_MAX_BYTES), number));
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
	uint64_t fraction = magnitude % NS_PER_SECOND;
	char *text = decimal_put(output_reserve(out, 2 * NUMBER_MAX_BYTES), magnitude / NS_PER_SECOND);

	*text++ = '.';
	*text++ = (char)('0' + fraction / DECIMAL_GROUP);
	text = decimal_put_group(text, decimal_group(fraction % DECIMAL_GROUP), 0);
	*text++ = 's';
	output_keep(out, text);
}

/* Three digits, rounded. It does without printf, since `calls` has a duration on every row. */
size_t duration_put(uint64_t ns, char out[DURATION_TEXT_BYTES])
{
	static const char units[][4] = { " ns", " us", " ms", " s" };
	uint64_t value = ns;
	size_t dropped = 0;

	for (uint64_t rest = ns; value >= 1000 && dropped < 9; dropped++, rest /= 10)
		value = rest / 10 + (rest % 10 >= 5);

	size_t decimals = (3 - dropped % 3) % 3, unit = (dropped + 2) / 3;
	char *end = decimal_put(out, value);

	if (decimals) {
		for (size_t i = 0; i < decimals; i++)
			*(end - i) = *(end - i - 1);
		*(end++ - decimals) = '.';
	}
	memcpy(end, units[unit], sizeof(units[0]));
	return end - out + (units[unit][2] ? 3 : 2);
}

const char *duration_format(uint64_t ns, char out[DURATION_TEXT_BYTES])
{
	duration_put(ns, out);
	return out;
}
