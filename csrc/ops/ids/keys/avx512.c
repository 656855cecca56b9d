#include "ops/ids/keys/body.h"

const hl_key_backend hl_key_avx512 = {spell_integers, spell_dates, count_marks};
