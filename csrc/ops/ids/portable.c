#include "cpu/lanes/portable.h"

#define load_quarters hl_load

#include "ops/ids/body.h"

const hl_id_backend hl_id_portable = {read_dense, hash_integers, hash_texts, finish};
