from ._core_ids import *  # noqa: F403
from ._core_layout import *  # noqa: F403
from ._core_measure import *  # noqa: F403
from ._core_table import *  # noqa: F403
