"""Few columns: rows sorted into trees of boxes, down which the centres are filtered.

After Pelleg and Moore (1999) and Kanungo et al. (2002). A tree is implicit: a leaf is a run of
rows in Morton order, and a node is a run of FAN_OUT nodes.

Distances here are sums of squared float differences in the frame. With u = 2^-24, rounding into
the frame moves a distance D from a point of length at most Y by u (2 Y + D), and computing it by
under 6 u D more. So one centre is truly nearer than another, whose computed square is S, if its
own is B <= R^2 and S (1 - 64 u) > B + 16 u Y R + (8 u Y)^2. Each box takes its own Y, and for R
the distance from its leading centre to its farthest corner.
"""

cimport cython
from libc.math cimport INFINITY, fabsf, sqrtf
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from .distances cimport Centers, Claim, center_at, claim_of, settle
from .frame cimport Frame, Panel, framed_doubles, framed_floats
from .margins cimport TINY_SQUARE
from .memory cimport Arena, address
from .morton cimport MOST_COLUMNS, Box, Keyed, SmallPanel
from .nearest cimport Search
from .rows cimport BLOCK, Block, point_at
from .simd cimport (
    HALF, LANES, as_int, at_most, bits_of, choose, choose_i, column_at, column_at_d, first_bits,
    greatest_lane, lane_numbers, least_lane, less, load, load_d, load_i, lowest_bit, maximum,
    minimum, mul_add, padded, pieces, prefetch, prefetch_bytes, splat, splat_i, store, store_chosen,
    store_d, store_i, vf, vi, vm,
)

cdef object empty, int32, uint8
from numpy import empty, int32, uint8

cdef enum:
    THREAD_LISTS = 2 + FAN_OUT
    TREE_NODES = 1 + FAN_OUT + TREE_LEAVES
    MIXED = -2  # in place of the label of a leaf whose rows have no one label


cdef extern from *:
    """
    #define DISCOUNT (1 - 0x1p-18f)
    #define ROUNDING 0x1p-19f
    #define BLUR 0x1p-21f
    """
    const float DISCOUNT, ROUNDING, BLUR  # 1 - 64 u, 32 u and 8 u


cdef struct Shortlist:
    # The centres that may be nearest somewhere in a box.
    int count
    int32_t* labels  # then one run of floats for each column, `stride` apart
    float margin  # what the test above adds to B, for this box


cdef inline const float* column_of(
    const Shortlist* centers, int j, Py_ssize_t stride
) noexcept nogil:
    return <const float*>centers.labels + (j + 1) * stride


cdef inline bint is_decided(const Shortlist* centers) noexcept nogil:
    return centers.count == 1 and centers.margin < INFINITY


cdef inline void narrow_down(
    const Shortlist* centers, const Box* box, int d, Py_ssize_t stride, Shortlist* kept
) noexcept nogil:
    """Drop the centres that the one nearest the box's middle beats throughout the box."""
    cdef vf distance, difference, best = splat(INFINITY)
    cdef vi places = splat_i(0)
    cdef vm nearer
    cdef int i, j
    for i from 0 <= i < centers.count by LANES:
        distance = splat(0)
        for j in range(d):
            difference = load(column_of(centers, j, stride) + i) - splat(
                <float>0.5 * (box.low[j] + box.high[j])
            )
            distance = mul_add(difference, difference, distance)
        nearer = less(distance, best)
        best = choose(nearer, distance, best)
        places = choose_i(nearer, lane_numbers() + splat_i(i), places)
    cdef int lane = lowest_bit(bits_of(at_most(best, splat(least_lane(best)))))
    cdef int leader = (<int32_t*>&places)[lane]

    cdef float to_low[MOST_COLUMNS]
    cdef float to_high[MOST_COLUMNS]
    cdef float value, reach = 0, length = 0
    for j in range(d):
        value = column_of(centers, j, stride)[leader]
        to_low[j] = (box.low[j] - value) * (box.low[j] - value)
        to_high[j] = (box.high[j] - value) * (box.high[j] - value)
        reach += max(to_low[j], to_high[j])
        length += max(fabsf(box.low[j]), fabsf(box.high[j]))
    length *= BLUR
    cdef float root_of_reach = sqrtf(reach)
    # The last terms cover the rounding of the sums below, and underflow.
    kept.margin = length * (root_of_reach + root_of_reach + length) + ROUNDING * reach + TINY_SQUARE

    # S (1 - 64 u) - B is concave along each column, so its least value lies at a corner.
    cdef vf lead, low, high
    cdef unsigned stay
    cdef int added = 0, count = 0
    for i from 0 <= i < centers.count by LANES:
        lead = splat(0)
        for j in range(d):
            low = load(column_of(centers, j, stride) + i) - splat(box.low[j])
            high = load(column_of(centers, j, stride) + i) - splat(box.high[j])
            lead += minimum(
                mul_add(low * splat(DISCOUNT), low, splat(-to_low[j])),
                mul_add(high * splat(DISCOUNT), high, splat(-to_high[j])),
            )
        stay = ~bits_of(less(splat(kept.margin), lead)) & first_bits(centers.count - i)
        for j in range(d + 1):
            added = store_chosen(
                kept.labels + j * stride + count, load_i(centers.labels + j * stride + i), stay
            )
        count += added
    kept.count = count
    # No padding can lead, since its distance is infinite.
    store(<float*>kept.labels + stride + count, splat(INFINITY))


cdef inline char* column_from(Forest forest, int j, Py_ssize_t place) noexcept nogil:
    return forest.columns + j * forest.column_bytes + (place << 2 + forest.frame.wide)


cdef inline void copy_column(
    Forest forest, const char* const* rows, int j, Py_ssize_t place
) noexcept nogil:
    cdef char* out = column_from(forest, j, place)
    if forest.frame.wide:
        store_d(<double*>out, column_at_d(rows, j))
        store_d(<double*>out + HALF, column_at_d(rows + HALF, j))
    else:
        store(<float*>out, column_at(rows, j))


cdef inline vf point_of(Forest forest, int j, Py_ssize_t place) noexcept nogil:
    """Column j of LANES rows, in the frame."""
    cdef const double* values = <double*>column_from(forest, j, place)
    if forest.frame.wide:
        return framed_doubles(
            load_d(values), load_d(values + HALF), forest.frame.origin, j, forest.frame.scale
        )
    return framed_floats(load(<const float*>values), forest.frame.origin, j, forest.frame.scale)


@cython.final
cdef class Forest:
    """Room for some trees, of up to 8 columns. Rows must be fewer than 2^31, and fit the frame."""

    def __cinit__(self, Search search not None, Py_ssize_t n_trees):
        self.search, self.rows, self.frame = search, search.rows, Frame(search.rows)
        cdef Arena arena = self.rows.arena
        cdef Py_ssize_t d = self.rows.d
        self.stride = padded(search.capacity, 16) + 16
        self.sizes = <int32_t*>arena.take(n_trees * sizeof(int32_t))
        # The odd length spreads the columns over the cache's sets.
        self.column_bytes = (n_trees * TREE_ROWS << 2 + self.rows.wide) + 5 * 64
        self.column_array = arena.array(d * self.column_bytes)
        self.columns = <char*>address(self.column_array, "B", d * self.column_bytes)
        self.changed_array = empty(n_trees * TREE_LEAVES, uint8)
        self.changed = <uint8_t*>address(self.changed_array, "B", n_trees * TREE_LEAVES)
        self.pair = empty((2, n_trees * TREE_ROWS), int32)
        self.row_of = <int32_t*>address(self.pair, "il", self.pair.size)
        self.labels = self.row_of + n_trees * TREE_ROWS
        self.boxes = <Box*>arena.take(n_trees * TREE_NODES * sizeof(Box))
        self.owners = <int32_t*>arena.take(n_trees * TREE_LEAVES * sizeof(int32_t))
        self.shortlists = <int32_t*>arena.zeros(
            (1 + THREAD_LISTS * self.rows.team.size) * (d + 1) * self.stride * sizeof(int32_t)
        )

    cdef void plant(
        self, Py_ssize_t tree, const Keyed* sorted, Py_ssize_t count, int thread
    ) noexcept nogil:
        """Build a tree on sorted[:count], or on as many of those as it holds."""
        cdef Box* boxes = self.boxes + tree * TREE_NODES
        cdef int32_t* row_of = self.row_of + tree * TREE_ROWS
        cdef Block block
        cdef Py_ssize_t start
        cdef vf point, low, high
        cdef int node, parent, leaf, r, j, d = self.rows.d
        cdef int size = min(count, <Py_ssize_t>TREE_ROWS), end = padded(size, LEAF)
        self.sizes[tree] = size
        for r in range(size):
            row_of[r] = sorted[r].row
        for r in range(size, end):
            row_of[r] = row_of[size - 1]
        for node in range(TREE_NODES):
            for j in range(MOST_COLUMNS):
                boxes[node].low[j], boxes[node].high[j] = INFINITY, -INFINITY
        for leaf in range(end // LEAF):
            self.owners[tree * TREE_LEAVES + leaf] = MIXED
            self.rows.gather(&block, 0, row_of, leaf * LEAF, end, thread)
            node, start = 1 + FAN_OUT + leaf, (tree * TREE_LEAVES + leaf) * LEAF
            for j in range(d):
                low, high = splat(INFINITY), splat(-INFINITY)
                for r from 0 <= r < LEAF by LANES:
                    copy_column(self, &block.row[r], j, start + r)
                    point = point_of(self, j, start + r)
                    low, high = minimum(low, point), maximum(high, point)
                boxes[node].low[j], boxes[node].high[j] = least_lane(low), greatest_lane(high)
        for node in range(TREE_NODES - 1, 0, -1):
            parent = (node - 1) // FAN_OUT
            for j in range(d):
                boxes[parent].low[j] = min(boxes[parent].low[j], boxes[node].low[j])
                boxes[parent].high[j] = max(boxes[parent].high[j], boxes[node].high[j])

    cdef int load_centers(self) except -1 nogil:
        cdef const char* center[LANES]
        cdef SmallPanel panel
        cdef Py_ssize_t c, k = self.search.capacity, count = 0
        cdef unsigned visible
        cdef int j, lane
        self.search.load_all()
        for c from 0 <= c < k by LANES:
            point_at(center, center_at(&self.search.centers, c), k - c, self.rows.row_bytes)
            self.frame.pack(center, NULL, <Panel*>&panel)
            visible = 0
            for lane in range(min(k - c, <Py_ssize_t>LANES)):
                visible |= (not self.search.hidden[c + lane]) << lane
            for j in range(self.rows.d):
                store_chosen(
                    self.shortlists + (j + 1) * self.stride + count, as_int(panel.column[j]),
                    visible,
                )
            count += store_chosen(self.shortlists + count, lane_numbers() + splat_i(c), visible)
        store(<float*>self.shortlists + self.stride + count, splat(INFINITY))
        self.n_visible = count
        return 0

    cdef void label(self, Py_ssize_t tree, int thread) noexcept nogil:
        memset(self.changed + tree * TREE_LEAVES, False, TREE_LEAVES)
        # Each call compiles to its own loops.
        if self.rows.d == 1:
            descend(self, tree, 1, thread)
        elif self.rows.d == 2:
            descend(self, tree, 2, thread)
        elif self.rows.d == 3:
            descend(self, tree, 3, thread)
        elif self.rows.d == 4:
            descend(self, tree, 4, thread)
        else:
            descend(self, tree, self.rows.d, thread)

    cdef void give(self, Py_ssize_t tree, int first, int end, int32_t label) noexcept nogil:
        """Give one label to all the rows in some of a tree's leaves."""
        cdef int32_t* owners = self.owners + tree * TREE_LEAVES
        cdef Py_ssize_t r, start
        cdef int leaf
        for leaf in range(first, end):
            if owners[leaf] != label:
                owners[leaf], self.changed[tree * TREE_LEAVES + leaf] = label, True
                start = (tree * TREE_LEAVES + leaf) * LEAF
                for r from 0 <= r < LEAF by LANES:
                    store_i(self.labels + start + r, splat_i(label))

    cdef void unsort(self, Py_ssize_t tree, int32_t* labels) noexcept nogil:
        """Write a tree's labels to their rows' places."""
        cdef const int32_t* row_of = self.row_of + tree * TREE_ROWS
        cdef const int32_t* sorted = self.labels + tree * TREE_ROWS
        cdef int r, size = self.sizes[tree]
        for r in range(size):
            prefetch(labels + row_of[min(r + BLOCK, size - 1)])
            labels[row_of[r]] = sorted[r]


cdef int32_t contest(
    Search search, const Shortlist* centers, Py_ssize_t row, int thread
) noexcept nogil:
    cdef const char* values = search.rows.row(row, thread)
    cdef const Centers* exact = &search.centers
    cdef Claim claim = claim_of(exact, values, centers.labels[0])
    cdef int i
    for i in range(1, centers.count):
        settle(exact, values, &claim, claim_of(exact, values, centers.labels[i]))
    if not claim.distance < INFINITY:
        search.finite = False
    return claim.label


cdef inline void label_leaf(
    Forest forest, Py_ssize_t leaf, const Shortlist* centers, int d, int thread
) noexcept nogil:
    cdef vf points[3 * MOST_COLUMNS]
    cdef vf best[3]
    cdef vf second[3]
    cdef vi labels[3]
    cdef vf distance, difference
    cdef int32_t settled[LANES]
    cdef Py_ssize_t start
    cdef unsigned close
    cdef int c, p, j, lane
    for start from leaf * LEAF <= start < (leaf + 1) * LEAF by 3 * LANES:
        for p in range(3):
            for j in range(d):
                points[p * d + j] = point_of(forest, j, start + p * LANES)
            best[p] = second[p] = splat(INFINITY)
            labels[p] = splat_i(0)
        for c in range(centers.count):
            for p in range(3):
                distance = splat(0)
                for j in range(d):
                    difference = points[p * d + j] - splat(column_of(centers, j, forest.stride)[c])
                    distance = mul_add(difference, difference, distance)
                labels[p] = choose_i(less(distance, best[p]), splat_i(centers.labels[c]), labels[p])
                second[p] = minimum(second[p], maximum(best[p], distance))
                best[p] = minimum(best[p], distance)
        for p in range(3):
            close = first_bits(LANES) ^ bits_of(
                less(best[p] + splat(centers.margin), second[p] * splat(DISCOUNT))
            )
            if close:
                store_i(settled, labels[p])
                while close:
                    lane = lowest_bit(close)
                    close &= close - 1
                    settled[lane] = contest(
                        forest.search, centers, forest.row_of[start + p * LANES + lane], thread
                    )
                labels[p] = load_i(settled)
            store_i(forest.labels + start + p * LANES, labels[p])


cdef inline void descend(Forest forest, Py_ssize_t tree, int d, int thread) noexcept nogil:
    cdef Py_ssize_t stride = forest.stride
    cdef const Box* boxes = forest.boxes + tree * TREE_NODES
    cdef int i, node, leaf, first, end
    cdef int n_leaves = pieces(forest.sizes[tree], LEAF)
    cdef Shortlist everyone = Shortlist(forest.n_visible, forest.shortlists, 0)
    cdef Shortlist lists[THREAD_LISTS]  # for the tree, a node, and each of its leaves
    cdef Shortlist* centers
    cdef Py_ssize_t start
    for i in range(THREAD_LISTS):
        lists[i].labels = forest.shortlists + (1 + thread * THREAD_LISTS + i) * (d + 1) * stride

    narrow_down(&everyone, boxes, d, stride, &lists[0])
    for node in range(pieces(n_leaves, FAN_OUT)):
        first, end = node * FAN_OUT, min((node + 1) * FAN_OUT, n_leaves)
        narrow_down(&lists[0], boxes + 1 + node, d, stride, &lists[1])
        if is_decided(&lists[1]):
            forest.give(tree, first, end, lists[1].labels[0])
            continue
        # Apart from the labelling, these loops overlap with each other and with the prefetching.
        for leaf in range(first, end):
            narrow_down(&lists[1], boxes + 1 + FAN_OUT + leaf, d, stride, &lists[2 + leaf - first])
        for leaf in range(first, end):
            if not is_decided(&lists[2 + leaf - first]):
                start = (tree * TREE_LEAVES + leaf) * LEAF
                for i in range(d):
                    prefetch_bytes(column_from(forest, i, start), LEAF << 2 + forest.frame.wide)
        for leaf in range(first, end):
            centers = &lists[2 + leaf - first]
            if is_decided(centers):
                forest.give(tree, leaf, leaf + 1, centers.labels[0])
            else:
                forest.owners[tree * TREE_LEAVES + leaf] = MIXED
                forest.changed[tree * TREE_LEAVES + leaf] = True
                label_leaf(forest, tree * TREE_LEAVES + leaf, centers, d, thread)
