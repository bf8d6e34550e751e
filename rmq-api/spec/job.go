package spec

// The states of a bulk job.
const (
	JobRunning = "running"
	JobDone    = "done"
	JobStopped = "stopped"
	JobFailed  = "failed"
)
