"""The filtering algorithm (Kanungo et al. 2002; Pelleg and Moore 1999), for few columns.

Rows are grouped into trees of bounding boxes. Going down a tree, each box drops the centres that
cannot be nearest anywhere inside it. The trees are implicit, and have three levels: a leaf is a run
of rows in Morton order, a node is a run of LANES leaves, and a tree a run of nodes.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from ..core.distances cimport Candidate, Centers, candidate_for, center_at, settle
from ..core.memory cimport Arena, address
from ..core.simd cimport (
    HALF, LANES, as_int, bits_of, ceil_div, column_at, column_at_d, equal_i, first_bits,
    lane_numbers, less, load, load_d, load_i, lowest_bit, max_lane, maximum, min_lane, minimum,
    mul_add, prefetch, prefetch_bytes, round_up, splat, splat_i, store, store_chosen, store_d,
    store_i, vf, vi,
)
from ..data.rows cimport BLOCK, Block, point_at
from ..tiles.packing cimport Packer, Panel, scaled_doubles, scaled_floats
from ..tiles.ranking cimport Ranking, add_to_ranking, clear_ranking
from .morton cimport MAX_BOX_COLUMNS, Box, Keyed, SmallPanel
from .nearest cimport Search
from .shortlists cimport (
    DISCOUNT, Shortlist, Side, Verdicts, column_of, is_decided, prune_for_box, prune_for_boxes,
)

cdef object empty, int32, uint8
from numpy import empty, int32, uint8

cdef enum:
    THREAD_LISTS = 3
    NODES = TREE_LEAVES // LANES
    MIXED = -2  # in place of the label of a leaf whose rows have no one label


cdef struct LeafCandidates:
    # The centres that may be nearest somewhere in a leaf, by their places in its node's list.
    const Shortlist* centers
    int32_t* places
    int count
    float error


cdef inline char* column_from(Forest forest, int j, Py_ssize_t place) noexcept nogil:
    return forest.columns + j * forest.column_bytes + (place << 2 + forest.packer.is_float64)


cdef inline void copy_column(
    Forest forest, const char* const* rows, int j, Py_ssize_t place
) noexcept nogil:
    cdef char* out = column_from(forest, j, place)
    if forest.packer.is_float64:
        store_d(<double*>out, column_at_d(rows, j))
        store_d(<double*>out + HALF, column_at_d(rows + HALF, j))
    else:
        store(<float*>out, column_at(rows, j))


cdef inline vf point_of(Forest forest, int j, Py_ssize_t place) noexcept nogil:
    """Column j of LANES rows, in scaled coordinates."""
    cdef const double* values = <double*>column_from(forest, j, place)
    if forest.packer.is_float64:
        return scaled_doubles(
            load_d(values), load_d(values + HALF), forest.packer.offset, j, forest.packer.scale
        )
    return scaled_floats(load(<const float*>values), forest.packer.offset, j, forest.packer.scale)


cdef void enclose(const Side* leaves, int d, Box* boxes) noexcept nogil:
    """Write to `boxes` a tree's bounding box and then those of its nodes, from its leaves'."""
    cdef int node, j
    for j in range(d):
        boxes.low[j], boxes.high[j] = INFINITY, -INFINITY
        for node in range(NODES):
            boxes[1 + node].low[j] = min_lane(leaves[node * d + j].low)
            boxes[1 + node].high[j] = max_lane(leaves[node * d + j].high)
            boxes.low[j] = min(boxes.low[j], boxes[1 + node].low[j])
            boxes.high[j] = max(boxes.high[j], boxes[1 + node].high[j])


@cython.final
cdef class Forest:
    """Storage for `n_trees` trees, of rows with up to 8 columns.

    There must be fewer than 2^31 rows, all within the range of the scaled coordinates.
    """

    def __cinit__(self, Search search not None, Py_ssize_t n_trees):
        self.search, self.rows, self.packer = search, search.rows, Packer(search.rows)
        cdef Arena arena = self.rows.arena
        cdef Py_ssize_t d = self.rows.d
        self.stride = round_up(search.capacity, 16) + 16
        self.sizes = <int32_t*>arena.take(n_trees * sizeof(int32_t))
        # The odd length spreads the columns over the cache's sets.
        self.column_bytes = (n_trees * TREE_ROWS << 2 + self.rows.is_float64) + 5 * 64
        # One large allocation is more likely to get huge pages than several small ones.
        memory = arena.array(d * self.column_bytes + 2 * n_trees * TREE_ROWS * sizeof(int32_t))
        self.column_array, pair = memory[:d * self.column_bytes], memory[d * self.column_bytes:]
        self.columns = <char*>address(self.column_array, "B", d * self.column_bytes)
        self.pair = pair.view(int32).reshape(2, -1)
        self.changed_array = empty(n_trees * TREE_LEAVES, uint8)
        self.changed = <uint8_t*>address(self.changed_array, "B", n_trees * TREE_LEAVES)
        self.row_of = <int32_t*>address(self.pair, "il", self.pair.size)
        self.labels = self.row_of + n_trees * TREE_ROWS
        self.boxes = <Box*>arena.take(n_trees * (1 + NODES) * sizeof(Box))
        self.leaf_boxes = <Side*>arena.take(n_trees * NODES * d * sizeof(Side))
        self.owners = <int32_t*>arena.take(n_trees * TREE_LEAVES * sizeof(int32_t))
        self.shortlists = <int32_t*>arena.zeros(
            (1 + THREAD_LISTS * self.rows.team.size) * (d + 1) * self.stride * sizeof(int32_t)
        )

    cdef void build_tree(
        self, Py_ssize_t tree, const Keyed* sorted, Py_ssize_t count, int thread
    ) noexcept nogil:
        """Build a tree on sorted[:count], or on as many of those as it holds."""
        cdef int32_t* row_of = self.row_of + tree * TREE_ROWS
        cdef Block block
        cdef Py_ssize_t start
        cdef vf point, low, high
        cdef Side* side
        cdef int leaf, r, j, d = self.rows.d
        cdef int size = min(count, <Py_ssize_t>TREE_ROWS), end = round_up(size, LEAF)
        self.sizes[tree] = size
        for r in range(size):
            row_of[r] = sorted[r].row
        for r in range(size, end):
            row_of[r] = row_of[size - 1]
        cdef Side* sides = self.leaf_boxes + tree * NODES * d
        for j in range(NODES * d):
            sides[j].low, sides[j].high = splat(INFINITY), splat(-INFINITY)
        for leaf in range(end // LEAF):
            self.owners[tree * TREE_LEAVES + leaf] = MIXED
            self.rows.gather(&block, 0, row_of, leaf * LEAF, end, thread)
            start = (tree * TREE_LEAVES + leaf) * LEAF
            for j in range(d):
                low, high = splat(INFINITY), splat(-INFINITY)
                for r from 0 <= r < LEAF by LANES:
                    copy_column(self, &block.row[r], j, start + r)
                    point = point_of(self, j, start + r)
                    low, high = minimum(low, point), maximum(high, point)
                side = sides + leaf // LANES * d + j
                (<float*>&side.low)[leaf % LANES] = min_lane(low)
                (<float*>&side.high)[leaf % LANES] = max_lane(high)
        enclose(sides, d, self.boxes + tree * (1 + NODES))

    cdef int load_centers(self) except -1 nogil:
        """Scale the centres, and list all that are not hidden as the candidates of every tree."""
        cdef const char* center[LANES]
        cdef SmallPanel panel
        cdef Py_ssize_t c, k = self.search.capacity, count = 0
        cdef unsigned visible
        cdef int j, lane
        self.search.load_all()
        for c from 0 <= c < k by LANES:
            point_at(center, center_at(&self.search.centers, c), k - c, self.rows.row_bytes)
            self.packer.pack(center, NULL, <Panel*>&panel)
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
        # A constant d gives each case its own unrolled loops.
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

    cdef void unsort(self, Py_ssize_t tree, int32_t* labels) noexcept nogil:
        """Write a tree's labels to `labels`, in the rows' original order."""
        cdef const int32_t* row_of = self.row_of + tree * TREE_ROWS
        cdef const int32_t* sorted = self.labels + tree * TREE_ROWS
        cdef int r, size = self.sizes[tree]
        for r in range(size):
            prefetch(labels + row_of[min(r + BLOCK, size - 1)])
            labels[row_of[r]] = sorted[r]


cdef inline void label_whole_leaf(Forest forest, Py_ssize_t leaf, int32_t label) noexcept nogil:
    """Give one label to all of a leaf's rows."""
    cdef int r
    if forest.owners[leaf] != label:
        forest.owners[leaf], forest.changed[leaf] = label, True
        for r from 0 <= r < LEAF by LANES:
            store_i(forest.labels + leaf * LEAF + r, splat_i(label))


cdef int32_t recheck_row(
    Search search, LeafCandidates candidates, Py_ssize_t row, int thread
) noexcept nogil:
    """The exact nearest centre of one row, among its leaf's candidates."""
    cdef const char* values = search.rows.row(row, thread)
    cdef const Centers* exact = &search.centers
    cdef const int32_t* labels = candidates.centers.labels
    cdef Candidate claim = candidate_for(exact, values, labels[candidates.places[0]])
    cdef int i
    for i in range(1, candidates.count):
        settle(exact, values, &claim, candidate_for(exact, values, labels[candidates.places[i]]))
    if not claim.distance < INFINITY:
        search.finite = False
    return claim.label


cdef inline void label_leaf(
    Forest forest, Py_ssize_t leaf, LeafCandidates candidates, int d, int thread
) noexcept nogil:
    """Label each row of a leaf in floats, and recheck the close calls exactly."""
    cdef vf points[3 * MAX_BOX_COLUMNS]
    cdef Ranking ranks[3]
    cdef vf distance, difference
    cdef int32_t settled[LANES]
    cdef Py_ssize_t start
    cdef unsigned close
    cdef int i, c, p, j, lane
    cdef Shortlist centers = candidates.centers[0]
    for start from leaf * LEAF <= start < (leaf + 1) * LEAF by 3 * LANES:
        for p in range(3):
            for j in range(d):
                points[p * d + j] = point_of(forest, j, start + p * LANES)
            clear_ranking(&ranks[p])
        for i in range(candidates.count):
            c = candidates.places[i]
            for p in range(3):
                distance = splat(0)
                for j in range(d):
                    difference = points[p * d + j] - splat(column_of(&centers, j)[c])
                    distance = mul_add(difference, difference, distance)
                add_to_ranking(&ranks[p], distance, splat_i(centers.labels[c]))
        for p in range(3):
            close = first_bits(LANES) ^ bits_of(
                less(ranks[p].best + splat(candidates.error), ranks[p].second * splat(DISCOUNT))
            )
            if close:
                store_i(settled, ranks[p].place)
                while close:
                    lane = lowest_bit(close)
                    close &= close - 1
                    settled[lane] = recheck_row(
                        forest.search, candidates, forest.row_of[start + p * LANES + lane], thread
                    )
                ranks[p].place = load_i(settled)
            store_i(forest.labels + start + p * LANES, ranks[p].place)


cdef inline void label_node(
    Forest forest, Py_ssize_t first, int n_leaves, const Shortlist* centers, int32_t* scratch,
    int d, int thread,
) noexcept nogil:
    """Label a node's leaves, from leaf `first` on. `scratch` holds two numbers for each centre."""
    cdef Verdicts verdicts
    cdef LeafCandidates candidates = LeafCandidates(centers, scratch + centers.stride, 0, 0)
    cdef int lane, i
    verdicts.stays = scratch
    prune_for_boxes(centers[0], forest.leaf_boxes + first // LANES * d, d, &verdicts)
    cdef unsigned mixed = ~verdicts.decided & first_bits(n_leaves), left = mixed
    while left:
        lane = lowest_bit(left)
        left &= left - 1
        for i in range(d):
            prefetch_bytes(
                column_from(forest, i, (first + lane) * LEAF), LEAF << 2 + forest.packer.is_float64
            )
    left = verdicts.decided & first_bits(n_leaves)
    while left:
        lane = lowest_bit(left)
        left &= left - 1
        label_whole_leaf(forest, first + lane, verdicts.leaders[lane])
    cdef vi bit
    while mixed:
        lane = lowest_bit(mixed)
        mixed &= mixed - 1
        candidates.count, candidates.error, bit = 0, verdicts.errors[lane], splat_i(1 << lane)
        for i from 0 <= i < centers.count by LANES:
            candidates.count += store_chosen(
                candidates.places + candidates.count, lane_numbers() + splat_i(i),
                bits_of(equal_i(load_i(scratch + i) & bit, bit)) & first_bits(centers.count - i),
            )
        forest.owners[first + lane], forest.changed[first + lane] = MIXED, True
        label_leaf(forest, first + lane, candidates, d, thread)


cdef inline void descend(Forest forest, Py_ssize_t tree, int d, int thread) noexcept nogil:
    """Filter the centres down one tree, and label its rows."""
    cdef Py_ssize_t first, leaf, stride = forest.stride, list_size = (d + 1) * stride
    cdef const Box* boxes = forest.boxes + tree * (1 + NODES)
    cdef int node, count, n_leaves = ceil_div(forest.sizes[tree], LEAF)
    cdef int32_t* lists = forest.shortlists + (1 + thread * THREAD_LISTS) * list_size
    cdef Shortlist in_tree = Shortlist(0, lists, stride, 0)
    cdef Shortlist in_node = Shortlist(0, lists + list_size, stride, 0)
    prune_for_box(Shortlist(forest.n_visible, forest.shortlists, stride, 0), boxes, d, &in_tree)
    for node in range(ceil_div(n_leaves, LANES)):
        first, count = tree * TREE_LEAVES + node * LANES, min(n_leaves - node * LANES, <int>LANES)
        prune_for_box(in_tree, boxes + 1 + node, d, &in_node)
        if is_decided(&in_node):
            for leaf in range(first, first + count):
                label_whole_leaf(forest, leaf, in_node.labels[0])
        else:
            label_node(forest, first, count, &in_node, lists + 2 * list_size, d, thread)
