/* A scatter along a long axis, repeatable because it uses no atomics on data. The inner axes are
 * those along which the index varies. A stable sort by index brings together, in order, the inner
 * positions that meet, and a tree of levels combines them. */

KERNEL(tenon_scatter_keys, CUDA_BLOCK)
{
    Index position = first_position();
    if (position >= (Index)p.inner_count)
        return;
    Place place = locate_inner(p, Place{}, position);
    ((Index *)p.index.keys)[position] =
        (Index)resolve(p, address<int64>(p, INDICES)[place.at[INDICES]]);
    ((Index *)p.index.order)[position] = position;
}

enum { GROUP = CUDA_SCATTER_GROUP };
#define NOWHERE (-0x7fffffffffffffffLL)
#define EACH_ITEM(i) _Pragma("unroll") for (int i = 0; i < GROUP; i++)

struct Group {
    int64 targets[GROUP]; /* offsets in the destination */
    Value values[GROUP];
};

DEVICE Group load_group(const cuda_parameters &p, Index first, Index column)
{
    Index keys[GROUP], origins[GROUP], last = (Index)p.index.item_count - 1;
    EACH_ITEM(i) {
        Index sorted = lesser(first + i, last) * (Index)p.index.item_step;
        keys[i] = ((const Index *)p.index.keys)[sorted];
        origins[i] = ((const Index *)p.index.order)[sorted];
    }
    Place outer = locate_outer(p, column);
    const Value *values = p.index.items ? (const Value *)p.index.items : address<Value>(p, SOURCE);
    Group group;
    EACH_ITEM(i) {
        Place place = locate_inner(p, outer, origins[i]);
        Index item = lesser(first + i, last) * (Index)p.outer_count + column;
        int64 target = place.at[DESTINATION] + keys[i] * p.index.stride;
        group.values[i] = values[p.index.items ? item : place.at[SOURCE]];
        group.targets[i] = (first + i <= last) & (keys[i] != p.index.limit) ? target : NOWHERE;
    }
    return group;
}

/* A thread combines the runs of equal targets in one group of items, for one outer position. Only
 * its first run can have begun in an earlier group, so that one becomes an item of the next level,
 * and the others have their targets to themselves. */
KERNEL(tenon_scatter_level, CUDA_BLOCK)
{
    Index thread = first_position();
    Index row = thread / (Index)p.outer_count;
    if (row >= ((Index)p.index.item_count + GROUP - 1) / GROUP)
        return;
    Group group = load_group(p, row * GROUP, thread % (Index)p.outer_count);

    bool is_passed_on = p.index.next_items != nullptr;
    EACH_ITEM(i) {
        int next = lesser(i + 1, GROUP - 1);
        if (next > i && group.targets[next] == group.targets[i]) {
            group.values[next] = combine(group.values[i], group.values[next]);
            group.targets[i] = NOWHERE;
        } else if (is_passed_on) {
            ((Value *)p.index.next_items)[thread] = group.values[i];
            group.targets[i] = NOWHERE;
            is_passed_on = false;
        }
    }

    /* All loads come before any store, so that they overlap. */
    Value *destination = address<Value>(p, DESTINATION);
    Value earlier[GROUP];
    EACH_ITEM(i)
        earlier[i] = FOLD == FOLD_SUM && group.targets[i] != NOWHERE ? destination[group.targets[i]]
                                                                     : Value(0);
    EACH_ITEM(i)
        if (group.targets[i] != NOWHERE)
            destination[group.targets[i]] = combine(earlier[i], group.values[i]);
}
