"""The kernels' tuning constants, under the name of the module that uses them.

They trade speed against speed or memory, and were measured on AMD Zen 4 and Zen 5. None affects a
label, though those of seeding decide which rows a given seed draws. Each variant compiles this
table for itself, so a value may depend on the vector width. The shapes and costs of a variant's own
instructions are in simd.h, and the rules that choose a kernel are in the package's dispatch.py.

Cython has no constants of type double in a .pxd, so those give their value as their C name.
"""


# ---- core/memory ----

cdef enum:
    # Small requests share a chunk of this size. Larger chunks need fewer calls, but waste more.
    ARENA_CHUNK_BYTES = 1 << 16


# ---- core/team ----

cdef enum:
    # The cycles that a task should take. Longer tasks hide the cost of handing them out and give
    # prefetching time to start, but balance the threads less evenly.
    TASK_CYCLES = 40000


cdef extern from *:
    # The time between checks for Ctrl-C, each of which has to take the GIL.
    const double POLL_SECONDS "0.04"
    # Serial work between readings of the clock, which also cost time.
    const double POLL_CYCLES "20000.0"
    # Waking the threads pays for jobs of this many cycles.
    const double MIN_PARALLEL_CYCLES "35000.0"
    # Teams are halved once waiting has cost MAX_DEBT_SECONDS more than threads have saved. Savings
    # count up to MAX_CREDIT_SECONDS, which lets a chance delay on idle cores pass.
    const double MAX_DEBT_SECONDS "0.0015"
    const double MAX_CREDIT_SECONDS "0.005"
    # They stay halved for this many times the loss, which bounds the time spent on trying again.
    const double BACKOFF_RATIO "12.0"
    # Meanwhile a job still gets all threads if it has this many cycles for each second of a stall.
    const double LONG_JOB_CYCLES_PER_STALL "20000000000.0"


# ---- data/distinct ----

cdef enum:
    DISTINCT_POLL_ROWS = 256  # trades the delay of Ctrl-C against the cost of checking for it


# ---- data/finite ----

cdef enum:
    FINITE_TASK_BYTES = 1 << 18  # longer tasks read faster, but balance the threads less evenly


# ---- data/rows ----

cdef enum:
    # How far ahead to prefetch: what one core reads while a request goes to memory and back. Less
    # leaves the core waiting, and more evicts rows before they are used.
    PREFETCH_LEAD_BYTES = 6000
    # How much of a single row to prefetch. The processor's own prefetcher follows on from there.
    MAX_ROW_PREFETCH_BYTES = 512


# ---- data/storage ----

cdef enum:
    # How many rows or columns ahead to prefetch, and how many cache lines of each. More hide more
    # of memory's latency, but fetch more that is evicted or never used.
    CONVERT_LEAD_ROWS = 12
    CONVERT_LEAD_LINES = 8
    CONVERT_LEAD_COLUMNS = 16


# ---- tiles/dominant ----

cdef enum:
    DOMINANCE_PROBES = 40  # rows: more notice rarer codes, but slow the set-up
    MIN_PROBED_PAIRS = 20000  # of a row and a centre; with fewer, looking takes too long
    # For fewer centres than this, so many of the probes must also be crowded.
    MIN_UNPROBED_CENTERS = 256
    MIN_CROWDED_PROBES = 2


cdef extern from *:
    # A column is packed apart if its square is this many times that of all the smaller ones. From
    # about here, integers leave many close calls.
    const double MIN_DOMINANCE "64.0"
    # Floats do too, once a row's squared length is this many times its squared distance to others.
    const double MIN_CROWDING "20000.0"


# ---- tiles/packing ----

cdef enum:
    MAX_REMEDIAN_LEVELS = 4  # the origin is a median of up to 3^4 rows; more would slow the set-up


# ---- search/box_search ----

cdef extern from *:
    # The rough cost of labelling one row, which decides whether to use threads.
    const double BOX_PASS_ROW_CYCLES "50.0"


# ---- search/morton ----

cdef enum:
    MIN_CROWDED_ROWS = 256  # a cell with fewer rows is not worth sorting again
    # Blocks that each task samples for the grid's extent; more fit it better, but take longer.
    GRID_PROBES = 32
    MAX_SORT_DEPTH = 6  # limits the time spent on sorting crowded cells again


# ---- search/small ----

cdef enum:
    MIN_LANE_ROWS = 4  # fewer rows are quicker to label one by one than in vector lanes
    # With more `vector_operations`, setting up another search pays even for a single pass.
    MAX_SHORTCUT_OPERATIONS = 7500


# ---- search/sparse_search ----

cdef enum:
    # With fewer centres, or few rows, transposing the centres takes longer than it saves.
    MIN_TRANSPOSED_CENTERS = 4
    SPARSE_PREFETCH_ROWS = 4  # enough rows ahead to hide the latency of memory


# ---- search/tiled ----

cdef enum:
    RECHECK_BATCH = 64  # candidates rechecked together: more overlap their loads, but take stack
    PREFETCH_BYTES_PER_PANEL = 1800  # for each panel of centres; more would stall the tiles


cdef extern from *:
    # The cost of rechecking one candidate, apart from reading it.
    const double RECHECK_CYCLES "45.0"
    # The cycles that a precision may lose to rechecks before a finer one takes over. A lower limit
    # reacts sooner, but also to chance.
    const double MAX_EXCESS_CYCLES "50000.0"
    # The share of time spent on trying a coarser precision again.
    const double RETRY_SHARE "0.03125"


# ---- search/transposed ----

cdef enum:
    TRANSPOSE_TASK_COLUMNS = 2048  # fewer balance the threads better, but add overhead


# ---- update/counting ----

cdef enum:
    COUNT_TASK_ROWS = 1 << 15  # longer tasks cost less to hand out, but balance less evenly


# ---- update/hartigan ----

cdef enum:
    MAX_HARTIGAN_GROUPS = 64  # of centres: more give tighter lower bounds, but take more to check
    MAX_QUICK_ROUNDS = 50  # of quick transfers after a sweep: more save sweeps, but gain ever less


# ---- update/means ----

cdef enum:
    # More parts keep more threads busy, but take memory, and time to merge. A part needs a row for
    # each value that it adds to a merge, and beyond FEW_SUM_PARTS parts, SPARE_ROWS_PER_SUM rows.
    FEW_SUM_PARTS = 8
    MAX_SUM_PARTS = 64
    SPARE_ROWS_PER_SUM = 8


# ---- update/moments ----

cdef enum:
    ROWS_PER_PARTIAL_SUM = 32  # a part with fewer would spend much of its time on being merged


# ---- update/sparsity_pattern ----

cdef enum:
    SCATTER_LEAD_SLOTS = 16  # how far ahead to prefetch: more hides more latency in long centres
    # From this many columns on, huge pages are avoided. They are faster to fill, but waste memory.
    MIN_RESERVED_COLUMNS = 1 << 16


cdef extern from *:
    # A pattern is used if X stores fewer than this many values for each value of the centres.
    # Beyond that the centres are mostly full, and looking up slots costs more than it saves.
    const double MAX_PATTERN_FILL "1.0"


# ---- update/sums ----

cdef enum:
    MAX_SCAN_VALUES = 1 << 24  # the most that are added up between checks for Ctrl-C


# ---- update/ward ----

cdef enum:
    WARD_TASK_CENTERS = 8  # longer tasks cost less to hand out, but balance less evenly


# ---- lloyd/hamerly ----

cdef enum:
    # With fewer rows for each pair of centres, measuring the pairs costs more than it saves.
    MIN_ROWS_PER_CENTER_PAIR = 40
    # Rows sampled to choose each cluster's radii. More give better radii, but are serial work.
    REACH_PROBES_PER_CENTER = 32


# ---- lloyd/hamerly_cached ----

cdef extern from *:
    # If a larger share of the cached rows that are scored turn out to be close calls, reading X
    # alone is quicker.
    const double MAX_CLOSE_SHARE "0.3"


# ---- lloyd/packed ----

cdef enum:
    PACKED_RUN_BYTES = 1 << 18  # a run of packed rows is sorted as one, so it should fit L2
    # Tiles ranked in one call: more save calls, but should fit the L1 cache.
    RANKING_BATCH_BYTES = 1 << 14
    # Prefetched from each panel that is due next, which the hardware cannot predict. More would
    # stall the work in hand.
    DUE_PREFETCH_BYTES = 1024


cdef extern from *:
    # A row counts as ranked needlessly if its lead is this many times its tile's. A lower ratio
    # sorts more often.
    const float NEEDLESS_LEAD_RATIO "6.0"
    # The cost of sorting a row, in rankings. A run is sorted once needless rankings have cost more.
    const double SORT_COST "0.8"


# ---- lloyd/row_cache ----

cdef extern from *:
    # The cost of packing one column, which reading the cache saves.
    const double PACKING_CYCLES "0.5"


# ---- lloyd/strategy ----

cdef enum:
    DRIFT_TASK_CENTERS = 64  # centres in a task: fewer balance the threads better, but add overhead


cdef extern from *:
    # With a larger share of rows to label, reading all in order is quicker than gathering them.
    const double MAX_GATHERED_SHARE "0.75"


# ---- lloyd/yinyang ----

cdef enum:
    # More rows in a task fill more tiles, but their packed form should fit the L2 cache.
    YINYANG_TASK_BYTES = 1 << 19


cdef extern from *:
    # The most cycles in a task. Longer tasks would delay Ctrl-C.
    const double MAX_YINYANG_TASK_CYCLES "100000000.0"
    # The cost of gathering a row whose bounds are violated.
    const double GATHER_ROW_CYCLES "30.0"
    # The share of group scans left after tightening upper bounds.
    const double TIGHTENED_SHARE "0.75"
    # The cost of an exact recheck, apart from reading the row and two centres.
    const double GROUP_RECHECK_CYCLES "150.0"


# ---- lloyd/yinyang_scan ----

cdef enum:
    MAX_QUEUED_RECHECKS = 64  # a longer queue gives prefetches more time, but delays tighter bounds


cdef extern from *:
    # The cost of gathering one row for one group.
    const double GROUP_SCAN_CYCLES "10.0"
    # Bytes prefetched for each cycle spent on scoring tiles. More would stall the scoring.
    const double PREFETCH_BYTES_PER_CYCLE "2.0"


# ---- seeding/greedy ----

cdef enum:
    # A round has at most one step for this many centres so far, and its candidates take about
    # ROUND_BYTES. Longer rounds share more work among threads, but choose by staler gains.
    CENTERS_PER_ROUND_STEP = 8
    ROUND_BYTES = 8 << 20


cdef extern from *:
    # The share of the cost that a round should remove, with the same trade.
    const double ROUND_COST_SHARE "0.08"
    # A sample is replaced once its cost has fallen to this share. Sooner is more accurate, but
    # slower.
    const double RESAMPLE_COST_SHARE "0.35"


# ---- seeding/greedy_cells ----

cdef enum:
    CELL_ROWS = 512  # smaller cells fit a neighbourhood better, but need more copies of entrants
    # Each cell is placed by so many steps on so many rows. More place it better, but are serial.
    CELL_MEAN_STEPS = 2
    CELL_MEAN_ROWS = 32
    PROBED_ROWS = 4096  # for each entrant: more miss fewer of its rows, but take longer


# ---- seeding/greedy_sample ----

cdef enum:
    MIN_GREEDY_SAMPLE = 1024  # rows: more estimate the gains better, but take longer to score


cdef extern from *:
    # A sample is sized for this many times the centres so far. Larger ones last longer, but cost
    # more.
    const double SAMPLE_GROWTH "1.5"


# ---- seeding/greedy_tiles ----

cdef enum:
    # The packed sample is cached if it fits in this many bytes, or in the size of this many rows
    # for each centre. Caching takes memory, but saves packing the sample again at each step.
    SAMPLE_CACHE_BYTES = 32 << 20
    CACHED_ROWS_PER_CENTER = 48
    MAX_GAIN_TASKS = 192  # in a round: more balance the threads better, but take longer to add up


cdef extern from *:
    # Both of these trade the accuracy of the gains against time. A row is rechecked precisely if
    # the error in its scores could exceed this share of its squared distance.
    const float MAX_ROW_ERROR "0.05"
    # The next finer precision takes over if quantisation error could hide this share of all cost.
    const double MAX_HIDDEN_COST "0.01"


# ---- seeding/rejection ----

cdef enum:
    PROBED_BLOCKS = 64  # more estimate the cost of a refresh better, but take longer
    # A refresh is weighed against the rejections that it would save until there are this many times
    # more centres. By then the bounds would be stale again.
    REFRESH_HORIZON = 4


cdef extern from *:
    # The cost of locating one proposed row, with its cache misses.
    const double PROPOSAL_CYCLES "110.0"
    # The acceptance rate is estimated from about this many accepted proposals. More are steadier,
    # but slower to adapt.
    const double REMEMBERED_ACCEPTANCES "4.0"
    # A refresh skips the lightest blocks, which may hold up to this share of the current mass. A
    # larger share makes refreshes cheaper, and rejections more common.
    const double MAX_STALE_SHARE "0.25"
    # The centres that one batch of proposals should yield. Large batches are tested efficiently, in
    # tiles, but must then be tested one pair at a time against the centres chosen since.
    const double MIN_BATCH_CENTERS "8.0"
    const double MAX_BATCH_CENTERS "128.0"


# ---- pairwise/symmetric_pairs ----

cdef enum:
    # Larger strips share the reading of the other rows, but should stay in the L2 cache.
    MAX_STRIP_ROWS = 512
    STRIP_BYTES = 1 << 19
    # Tasks that run between merges of their sums. More wake the threads less often, but take
    # memory.
    MAX_PAIR_TASKS = 128


# ---- search/nearest_lists ----

cdef enum:
    # More groups of centres leave fewer candidates, but take longer to search for their bound.
    GROUPS_PER_LISTED = 4
    MIN_LIST_GROUPS = 32
    MAX_SCORE_HALVINGS = 14


# ---- fits/line ----

cdef enum:
    # Blocks for each cluster in the rough problem, which finds about the right penalty.
    ROUGH_BLOCKS_PER_CLUSTER = 8
    MIN_PRUNED_BLOCK = 12  # values in an average block; with fewer, pruning does not pay


# ---- search/cell_search and update/soft_means ----

cdef enum:
    CELL_TASK_ROWS = 4096  # each task packs its cell's centres again
    SOFT_PREFETCH_ROWS = 6


cdef extern from *:
    """
    #define MAX_CELL_ERROR_SHARE 0.01f
    #define MIN_SOFT_SHARE 0.1f
    """
    # A finer precision takes over where the squared error of quantising exceeds this share of the
    # squared distances.
    const float MAX_CELL_ERROR_SHARE
    const float MIN_SOFT_SHARE  # of the nearest centre's; less is not worth reading the row for


# ---- search/separable and search/tables ----

cdef enum:
    SCORE_BYTES = 48 << 10  # a thread scores fewer rows at once if their scores would take more
    # Manhattan distances are screened in bytes from so many columns and centres, unless that leaves
    # more than one centre in the last number to be measured.
    MIN_SCREENED_COLUMNS = 48
    MIN_SCREENED_CENTERS = 32
    CENTERS_PER_SURVIVOR = 6


# ---- update/medians ----

cdef enum:
    # The values that a thread can list for each column, and the memory for all its lists. With
    # fewer, finding a median that has moved far takes more passes.
    MIN_LISTED_VALUES = 32
    MAX_LISTED_VALUES = 2048
    LIST_BYTES = 1 << 20


# ---- pairwise/fasterpam ----

cdef enum:
    MAX_SWAP_PARTS = 64  # of the rows, each with its own sums


# ---- transport ----

cdef enum:
    SPARE_HEAP_NODES = 1 << 19  # beyond one for each row; with fewer, heaps are rebuilt more often
