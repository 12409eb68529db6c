/* With libplugin-b.c: two libraries of one size, whose code differs at the same offsets. */
__attribute__((naked)) void plugin_a(void)
{
	asm("nop; nop; nop; ret");
}
