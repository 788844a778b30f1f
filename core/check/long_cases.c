/* Cases with one long axis. Records draw small shapes, which would miss a 16-bit index, a grid's
 * limit, or a term lost between the blocks of a long sum. */
#include "check/proof.h"
#include "check/suite.h"

#include <string.h>

/* As multiples of the long size: the elements that a tensor should have, and may have. */
enum { WANTED_BREADTH = 2, MOST_BREADTH = 12 };

enum { DRAWS = 6 };

/* False if an input holds indices, which a shorter axis could put out of range. */
static bool outline(const tn_case *c, tn_specimen *specimen)
{
    bool only_values = true;
    *specimen = (tn_specimen){.op = c->op};
    memcpy(specimen->attributes, c->sampler.attributes, sizeof specimen->attributes);
    for (int i = 0; i < c->sampler.input_count; i++) {
        const tn_sampled_input *input = &c->sampler.inputs[i];
        tn_held *held = &specimen->inputs[i];
        if (input->kind == TN_SAMPLED_SCALAR) {
            *held = (tn_held){TN_HELD_SCALAR, .dtype = input->dtype};
        } else if (input->kind != TN_SAMPLED_ABSENT) {
            *held = (tn_held){TN_HELD_TENSOR, input->dtype, .layout.shape = input->shape};
            only_values &= input->kind == TN_SAMPLED_VALUES;
        }
    }
    return only_values;
}

/* An attribute that grew with the axis could be a window, whose lowering takes a step for each of
 * its positions. */
static bool is_free_of_attributes(const tn_tie *tie)
{
    return memcmp(tie->entries, (uint16_t[TN_MAX_ATTRIBUTES]){0}, sizeof tie->entries) == 0;
}

static void lengthen(tn_case *c)
{
    tn_specimen specimen;
    tn_tie ties[TN_MAX_TIES];
    int64_t elements;
    for (int i = 0; i < c->sampler.input_count; i++)
        if (c->sampler.inputs[i].rising) /* its range would not hold so many */
            return;
    bool may_shorten = outline(c, &specimen);
    c->axis_count = tn_specimen_infer(&specimen, &elements) ? 0 : tn_find_ties(&specimen, ties);
    if (c->axis_count == 0)
        return;
    const tn_tie *chosen = &ties[c->long_axis % c->axis_count];
    tn_tie_resize(chosen, c->long_size, &specimen);
    if (!is_free_of_attributes(chosen) || tn_specimen_infer(&specimen, &elements))
        return;
    for (int i = 0; may_shorten && i < c->axis_count; i++) {
        if (&ties[i] == chosen || !is_free_of_attributes(&ties[i]) ||
            elements <= WANTED_BREADTH * c->long_size)
            continue;
        tn_specimen shorter = specimen;
        int64_t fewer;
        tn_tie_resize(&ties[i], 1, &shorter);
        if (tn_specimen_infer(&shorter, &fewer) == TN_OK) {
            specimen = shorter;
            elements = fewer;
        }
    }
    for (int i = 0; elements <= MOST_BREADTH * c->long_size && i < c->sampler.input_count; i++)
        c->sampler.inputs[i].shape = specimen.inputs[i].layout.shape;
}

/* A matrix has a role for each axis, where a vector or a scalar leaves some out. */
static int roles_in(const tn_sampler *sampler)
{
    int roles = 0;
    for (int i = 0; i < sampler->input_count; i++)
        roles += sampler->inputs[i].shape.rank < 2 ? sampler->inputs[i].shape.rank : 2;
    return roles;
}

void tn_sample_long(tn_case *c)
{
    tn_sampler start = c->sampler;
    for (int i = 0; i < DRAWS; i++) {
        tn_sampler draw = start;
        c->op->def.samples(&draw);
        start.state = draw.state;
        if (i == 0 || roles_in(&draw) > roles_in(&c->sampler))
            c->sampler = draw;
    }
    lengthen(c);
}
