/* See libplugin-a.c. */
__attribute__((naked)) void plugin_b(void)
{
	asm("mov $2, %eax; 1: dec %eax; jnz 1b; ret");
}
