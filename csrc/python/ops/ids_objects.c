/*
 * IDs that only Python or NumPy can read. They are collected a chunk at a time, and each chunk is
 * then hashed like any other column, so memory stays small and other threads get their turns.
 */
#include "python/ops/ids_texts.h"

enum {
    CHUNK = 1 << 16,      /* IDs */
    ARENA = 1 << 21,      /* bytes */
    MAX_COPIES = 1 << 23, /* bytes of long texts */
    WINDOW = 256,         /* entries of an array that are located at a time */
    FEW_INTEGERS = 256,   /* a shorter run of them is not worth a chunk of its own */
    AHEAD = 32,           /* objects that are prefetched */
};

typedef struct {
    PyObject *ids;
    const hl_column *column; /* an array's entries; NULL for a list or a tuple */
    int64_t count;
    const char *full; /* the point in the arena past which there may be no room for a text */
    int64_t window_first, window_end;
    const char *window[WINDOW];
} source;

/* NULL if it is masked. */
static inline const char *entry_at(source *s, int64_t i)
{
    if (i < s->window_first || i >= s->window_end) {
        int count = s->count - i < WINDOW ? (int)(s->count - i) : WINDOW;
        s->window_first = i;
        s->window_end = i + hl_column_locate(s->column, i, count, s->window);
    }
    return s->window[i - s->window_first];
}

static inline PyObject *object_in(const char *entry)
{
    PyObject *id = NULL;
    if (entry)
        memcpy(&id, entry, sizeof(PyObject *));
    return id ? id : Py_None;
}

/* Any Python code that ran, in this thread or another, may have changed a list. */
static int check_size(const source *s)
{
    if (s->column || PySequence_Fast_GET_SIZE(s->ids) == s->count)
        return 0;
    PyErr_SetString(PyExc_RuntimeError, "the list of IDs changed size while it was being hashed");
    return -1;
}

/* A string's header and its text, which seldom share a cache line. */
static inline void prefetch(const PyObject *id)
{
    __builtin_prefetch(id);
    hl_prefetch(id, 64);
}

/* Borrowed. */
static inline PyObject *object_at(source *s, int64_t i)
{
    if (s->column) {
        PyObject *id = object_in(entry_at(s, i));
        if (i + AHEAD < s->window_end)
            prefetch(object_in(s->window[i + AHEAD - s->window_first]));
        return id;
    }
    PyObject **items = PySequence_Fast_ITEMS(s->ids);
    if (i + AHEAD < s->count)
        prefetch(items[i + AHEAD]);
    return items[i];
}

static inline bool has_room(const source *s, const hl_py_texts *texts, int64_t most)
{
    return texts->count < most && texts->spare <= s->full && texts->copied_bytes < MAX_COPIES;
}

/* Takes as many ints as are all int64 or all uint64, which the lanes format faster than we could.
 */
static void collect_integers(source *s, int64_t first, int64_t most, char *integers,
                             hl_column *column)
{
    bool any_negative = false, any_huge = false;
    int64_t count = 0;
    for (; count < most; count++) {
        PyObject *id = object_at(s, first + count);
        uint64_t bits;
        hl_py_int_range range = PyLong_CheckExact(id) ? hl_py_int_bits(id, &bits) : HL_TOO_WIDE;
        if (range == HL_TOO_WIDE || (range == HL_NEGATIVE && any_huge) ||
            (range == HL_HUGE && any_negative))
            break;
        any_negative |= range == HL_NEGATIVE;
        any_huge |= range == HL_HUGE;
        memcpy(integers + 8 * count, &bits, 8);
    }
    *column = (hl_column){.kind = any_huge ? HL_UNSIGNED : HL_SIGNED,
                          .count = count,
                          .width = 8,
                          .entries = integers};
}

/* Short ASCII strings, for as long as they last. No Python code can run in here. */
static void collect_ascii(source *s, hl_py_texts *shared, int64_t most)
{
    hl_py_texts texts = *shared; /* in registers, where no copied text can seem to change it */
    while (has_room(s, &texts, most)) {
        PyObject *id = object_at(s, texts.first + texts.count);
        if (!PyUnicode_CheckExact(id) || !PyUnicode_IS_COMPACT_ASCII(id) ||
            PyUnicode_GET_LENGTH(id) > 64)
            break;
        int64_t size = PyUnicode_GET_LENGTH(id);
        hl_copy_short(texts.spare, PyUnicode_DATA(id), size);
        hl_py_add_written(&texts, size);
    }
    shared->count = texts.count;
    shared->spare = texts.spare;
}

static int collect_objects(source *s, hl_py_texts *texts, int64_t most)
{
    while (check_size(s) == 0) {
        if (texts->form != HL_AS_DATES)
            collect_ascii(s, texts, most);
        if (!has_room(s, texts, most))
            return 0;
        PyObject *id = Py_NewRef(object_at(s, texts->first + texts->count));
        int status = hl_py_add_id(texts, id);
        Py_DECREF(id);
        if (status < 0)
            break;
    }
    return -1;
}

static int collect_code_points(source *s, hl_py_texts *texts, int64_t most)
{
    int status = 0;
    while (status == 0 && has_room(s, texts, most)) {
        const char *entry = entry_at(s, texts->first + texts->count);
        status = entry ? hl_py_add_points(texts, entry, 4,
                                          (hl_unpadded_size(entry, s->column->width) + 3) / 4)
                       : hl_py_add_missing(texts);
    }
    return status;
}

/* NumPy's StringDType. As in NumPy, a null stands for a string unless `na_object` is something
 * else. */
static int collect_strings(source *s, hl_py_texts *texts, int64_t most)
{
    const PyArray_StringDTypeObject *dtype = (void *)PyArray_DESCR((PyArrayObject *)s->ids);
    bool nulls_are_missing = dtype->na_object && !dtype->has_string_na;
    enum { GOING, MISSING, UNREADABLE, RAISED } outcome = GOING;
    npy_string_allocator *allocator = NpyString_acquire_allocator(dtype);
    while (outcome == GOING && has_room(s, texts, most)) {
        const char *entry = entry_at(s, texts->first + texts->count);
        npy_static_string string;
        int null = entry ? NpyString_load(allocator, (const void *)entry, &string) : 1;
        if (null < 0) {
            outcome = UNREADABLE;
        } else if (!entry || (null && nulls_are_missing)) {
            if (texts->call->masking)
                hl_py_add_missing(texts);
            else
                outcome = MISSING; /* raising may run Python code, which must wait for the lock */
        } else {
            string = null ? dtype->default_string : string;
            if (hl_py_add_bytes(texts, (hl_text){string.buf, (int64_t)string.size}, NULL) < 0)
                outcome = RAISED;
        }
    }
    NpyString_release_allocator(allocator);
    if (outcome == UNREADABLE)
        return HL_REFUSE_NEXT(texts, PyExc_ValueError,
                              "is a string that NumPy cannot load: the array is corrupt");
    return outcome == MISSING ? hl_py_add_missing(texts) : outcome == RAISED ? -1 : 0;
}

static hl_column column_of(const hl_py_texts *texts, const char *arena)
{
    return (hl_column){
        .kind = HL_TEXTS,
        .count = texts->count,
        .width = sizeof(hl_text),
        .bytes = texts->spare - arena + texts->held_bytes,
        .entries = (const char *)texts->texts,
    };
}

/* Collects at least one of the IDs from texts->first on, and describes them in `column`. */
static int collect(source *s, hl_py_texts *texts, hl_column *column)
{
    int64_t most = s->count - texts->first < CHUNK ? s->count - texts->first : CHUNK;
    int type = s->column ? PyArray_TYPE((PyArrayObject *)s->ids) : NPY_OBJECT;
    char *arena = texts->spare;
    if (type == NPY_OBJECT && texts->form != HL_AS_DATES) {
        if (check_size(s) < 0)
            return -1;
        collect_integers(s, texts->first, most, arena, column);
        if (column->count == most || column->count >= FEW_INTEGERS)
            return 0;
    }
    int status = type == NPY_OBJECT    ? collect_objects(s, texts, most)
                 : type == NPY_UNICODE ? collect_code_points(s, texts, most)
                                       : collect_strings(s, texts, most);
    *column = column_of(texts, arena);
    return status;
}

struct hl_py_collector {
    source source;
    hl_py_texts texts;
    char *arena;
    hl_text room[]; /* for the texts, and after them the arena */
};

hl_py_collector *hl_py_collector_new(const hl_py_ids *call, int part, hl_id_form form,
                                     PyObject *ids, const hl_column *column, int64_t count)
{
    int64_t most = count < CHUNK ? count : CHUNK, arena = most * 128 < ARENA ? most * 128 : ARENA;
    PyObject *held = PyList_New(0);
    hl_py_collector *c =
        held ? PyMem_Malloc(sizeof *c + most * sizeof(hl_text) + arena + HL_ARENA_RESERVE) : NULL;
    if (!c) {
        Py_XDECREF(held);
        PyErr_NoMemory();
        return NULL;
    }
    c->arena = (char *)(c->room + most);
    c->source = (source){.ids = ids, .column = column, .count = count, .full = c->arena + arena};
    c->texts =
        (hl_py_texts){.call = call, .part = part, .form = form, .texts = c->room, .held = held};
    return c;
}

void hl_py_collector_free(hl_py_collector *c)
{
    if (!c)
        return;
    Py_DECREF(c->texts.held);
    Py_XDECREF(c->texts.types);
    PyMem_Free(c);
}

int hl_py_collect(hl_py_collector *c, hl_id_chunk *chunk)
{
    hl_py_texts *texts = &c->texts;
    texts->first = chunk->first += chunk->columns->count;
    texts->count = texts->held_bytes = texts->copied_bytes = 0;
    texts->spare = c->arena;
    if (PyList_SetSlice(texts->held, 0, PY_SSIZE_T_MAX, NULL) < 0)
        return -1;
    int status;
    Py_BEGIN_CRITICAL_SECTION(c->source.ids);
    status = collect(&c->source, texts, chunk->columns);
    Py_END_CRITICAL_SECTION();
    return status;
}

int hl_py_hash_object(hl_py_ids *call, PyObject *id)
{
    hl_text text;
    char arena[HL_ARENA_RESERVE];
    hl_py_texts texts = {.call = call, .texts = &text, .spare = arena, .held = PyList_New(0)};
    int status = texts.held ? hl_py_add_id(&texts, id) : -1;
    if (status == 0) {
        hl_id_chunk chunk;
        chunk.columns[0] = column_of(&texts, arena);
        chunk.first = 0;
        status = hl_py_ids_run(call, &(hl_id_part){.chunks = &chunk, .chunk_count = 1}, 0, 1);
    }
    Py_XDECREF(texts.held);
    Py_XDECREF(texts.types);
    return status;
}
