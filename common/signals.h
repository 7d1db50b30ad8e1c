#pragma once

// Undoes what a parent may have left behind: Ray workers, for one, start children with SIGINT
// blocked. Also turns SIGPIPE into a failed write. Call it before any thread starts.
void signals_reset(void);
