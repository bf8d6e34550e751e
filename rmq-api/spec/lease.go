package spec

// LeaseStatus says what a consumer is doing with a message that it holds. It decides the cost if the lease runs out.
type LeaseStatus string

// The statuses of a consumer's lease.
const (
	LeaseWaiting LeaseStatus = "waiting" // it has not started, so it costs nothing
	LeaseShared  LeaseStatus = "shared"  // it runs beside others, any of which may have crashed the process
	LeaseRunning LeaseStatus = "running" // it runs, and costs an attempt
)
