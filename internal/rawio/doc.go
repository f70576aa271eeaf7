// Package rawio makes system calls that cannot block, without telling Go's scheduler.
//
// An ordinary system call or timer wakes the runtime's monitor thread, which then polls
// until the process is idle again. In a process that handles one line at a time, that costs
// several times as much as the line. Only Linux gains; elsewhere the calls are the usual ones.
package rawio
