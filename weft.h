// All of weft's runtime: goroutines, tasks, channels, synchronisation and sockets.

#ifndef WEFT_WEFT_H_
#define WEFT_WEFT_H_

// IWYU pragma: begin_exports
#include "weft/channel/chan.h"
#include "weft/channel/select.h"
#include "weft/channel/select_list.h"
#include "weft/channel/ticker.h"
#include "weft/net/net.h"
#include "weft/runtime/future.h"
#include "weft/runtime/goroutine_local.h"
#include "weft/runtime/parallel_for.h"
#include "weft/runtime/prometheus.h"
#include "weft/runtime/runtime.h"
#include "weft/runtime/task_group.h"
#include "weft/runtime/timeout.h"
#include "weft/runtime/timer.h"
#include "weft/sync/cond_var.h"
#include "weft/sync/mutex.h"
#include "weft/sync/once.h"
#include "weft/sync/semaphore.h"
#include "weft/sync/shared_mutex.h"
#include "weft/sync/sleep.h"
#include "weft/sync/wait_group.h"
// IWYU pragma: end_exports

#endif  // WEFT_WEFT_H_
