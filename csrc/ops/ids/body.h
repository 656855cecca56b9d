/*
 * An hl_id_backend's functions, for whichever lanes are defined. The including file supplies
 * load_quarters(), which loads 16 bytes from each of blocks 0, 4, 8... of an array, as many as fill
 * a vector.
 */
#include "ops/ids/finish.h"
#include "ops/ids/hash_integers.h"
#include "ops/ids/hash_texts.h"
#include "ops/ids/read_dense.h"
