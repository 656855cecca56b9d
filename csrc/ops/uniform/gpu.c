/* The uniform hash on a GPU: of arrays that live there, and of host arrays in chunks. */
#include "ops/uniform/uniform.h"

#include "gpu/views.h"
#include "ops/uniform/arguments.h"

HL_DEFINE_KERNEL(hl_uniform_dense_float32, hl_dense_pair)
HL_DEFINE_KERNEL(hl_uniform_dense_float64, hl_dense_pair)
HL_DEFINE_KERNEL(hl_uniform_strided_float32, hl_strided_pair)
HL_DEFINE_KERNEL(hl_uniform_strided_float64, hl_strided_pair)

static bool takes_packets(const hl_strided *array, int64_t itemsize)
{
    return array->ndim == 1 && array->dims[0].stride == itemsize &&
           (uintptr_t)array->data % 16 == 0;
}

hl_gpu_status hl_uniform_launch(hl_gpu_queue queue, const void *work, const hl_view *const *views)
{
    (void)work;
    hl_strided_pair pair;
    HL_TRY(hl_gpu_pair_up(views[0], views[1], &pair));
    int64_t size = pair.itemsize;
    if (takes_packets(&pair.in, size) && takes_packets(&pair.out, size)) {
        hl_dense_pair dense = {pair.in.data, pair.out.data, pair.count};
        return hl_gpu_launch(queue,
                             size == 4 ? &hl_uniform_dense_float32 : &hl_uniform_dense_float64,
                             &dense, (pair.count * size + 15) / 16);
    }
    return hl_gpu_launch_waves(
        queue, size == 4 ? &hl_uniform_strided_float32 : &hl_uniform_strided_float64, &pair,
        pair.count);
}

/* The pool copies each chunk to and from pinned memory, since one thread is slower than the bus. */
typedef struct {
    hl_view in, out;
    int threads;
    const hl_poll *poll;
    int64_t first; /* the first entry of the chunk that is being copied */
    char *chunk;
} host_pipeline;

enum { COPY_GRAIN = 1 << 16 };

static void read_piece(void *context, int64_t first, int64_t count)
{
    const host_pipeline *p = context;
    hl_view_read(&p->in, p->first + first, count, p->chunk + first * p->in.itemsize);
}

static void write_piece(void *context, int64_t first, int64_t count)
{
    const host_pipeline *p = context;
    hl_view_write(&p->out, p->first + first, count, p->chunk + first * p->in.itemsize);
}

static void copy_chunk(host_pipeline *p, hl_task *task, int64_t first, int64_t count, char *chunk)
{
    p->first = first;
    p->chunk = chunk;
    hl_pool_run(&(hl_job){task, p, count, .grain = COPY_GRAIN}, p->threads, NULL);
}

static bool read_chunk(void *context, int64_t first, int64_t count, char *chunk)
{
    host_pipeline *p = context;
    copy_chunk(p, read_piece, first, count, chunk);
    /* A poll may have to wait for another thread, so only every 16th chunk makes one. */
    return first / count % 16 != 15 || p->poll->proceed(p->poll->context);
}

static void write_chunk(void *context, int64_t first, int64_t count, char *chunk)
{
    copy_chunk(context, write_piece, first, count, chunk);
}

static hl_gpu_status hash_chunk(void *context, hl_gpu_queue queue, int64_t count, char *chunk)
{
    int64_t size = ((const host_pipeline *)context)->in.itemsize;
    hl_view view = {chunk, queue.device, 'f', false, size, 1, {count}, {size}};
    return hl_uniform_launch(queue, NULL, (const hl_view *[]){&view, &view});
}

hl_gpu_status hl_uniform_pipeline(int device, const hl_view *const *views, int threads,
                                  const hl_poll *poll)
{
    host_pipeline p = {.in = *views[0], .out = *views[1], .threads = threads, .poll = poll};
    hl_view_align(&p.in, &p.out);
    hl_gpu_stages stages = {
        hl_view_size(&p.in), p.in.itemsize, read_chunk, hash_chunk, write_chunk, &p,
    };
    return hl_gpu_pipeline(device, &stages);
}
