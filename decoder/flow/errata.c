#include "decoder/flow/errata.h"

#define MODEL(family, model) ((family) << 8 | (model))
#define MAX_MODELS 16

/* From Intel's specification updates, as libipt 2.2 groups them. */
static const struct {
	struct cpu_habits habits;
	uint16_t models[MAX_MODELS];
} generations[] = {
	/* Broadwell */
	{ { { .bdm70 = 1, .bdm64 = 1 }, false }, { 0x63d, 0x647, 0x64f, 0x656 } },
	/* Skylake to Comet Lake */
	{ { { .bdm70 = 1, .skd007 = 1, .skd010 = 1, .skd022 = 1, .skl014 = 1, .skl168 = 1 }, false },
	  { 0x64e, 0x65e, 0x68e, 0x69e, 0x6a5, 0x6a6 } },
	/* Skylake and Ice Lake servers */
	{ { { .bdm70 = 1, .skd022 = 1, .skl014 = 1, .skz84 = 1 }, false }, { 0x655, 0x66a, 0x66c } },
	/* Cannon Lake to Rocket Lake */
	{ { { .bdm70 = 1, .skd022 = 1, .skl014 = 1 }, false },
	  { 0x666, 0x67d, 0x67e, 0x68c, 0x68d, 0x6a7, 0x6a8 } },
	/* Sapphire Rapids and later servers */
	{ { { .bdm70 = 1, .skd022 = 1, .skz84 = 1 }, false }, { 0x68f, 0x6cf, 0x6ad, 0x6ae, 0x1301 } },
	/* Alder Lake and later hybrids */
	{ { { .bdm70 = 1, .skd022 = 1, .apl11 = 1 }, true },
	  { 0x697, 0x69a, 0x6b7, 0x6ba, 0x6bf, 0x6aa, 0x6ac, 0x6b5, 0x6bd, 0x6c5, 0x6c6, 0x6cc, 0x6d5, 0x1201,
	    0x1203 } },
	/* Goldmont */
	{ { { .apl11 = 1, .apl12 = 1 }, true }, { 0x65c, 0x65f } },
	/* Later Atoms, with Lakefield and Alder Lake N, which have their cores */
	{ { { .apl11 = 1 }, true }, { 0x67a, 0x686, 0x68a, 0x696, 0x69c, 0x6af, 0x6b6, 0x6be, 0x6dd } },
};

static struct cpu_habits listed_habits(const Manifest *manifest)
{
	for (size_t i = 0; i < G_N_ELEMENTS(generations); i++)
		for (const uint16_t *model = generations[i].models; *model; model++)
			if (manifest->cpu_model <= UINT8_MAX &&
			    *model == MODEL((uint64_t)manifest->cpu_family, manifest->cpu_model))
				return generations[i].habits;
	/* A model that is not listed may be an Atom or a hybrid. Bare PT may name no CPU at all. */
	return (struct cpu_habits){ .defers_tips = manifest->cpu_family != 0 };
}

/* The installed libipt may be newer than the list, so its errata count too. */
struct cpu_habits cpu_habits_of(const Manifest *manifest)
{
	struct cpu_habits habits = listed_habits(manifest);
	struct pt_cpu cpu = { pcv_intel, MIN(manifest->cpu_family, UINT16_MAX),
			      MIN(manifest->cpu_model, UINT8_MAX), manifest->cpu_stepping };
	struct pt_errata known;

	if (pt_cpu_errata(&known, &cpu) == 0)
		for (size_t i = 0; i < sizeof(known); i++)
			((uint8_t *)&habits.errata)[i] |= ((const uint8_t *)&known)[i];
	return habits;
}
