package spec

import "time"

// RelayStatus is what an outbox's relay is doing.
type RelayStatus string

// The statuses of a relay.
const (
	RelayWorking    RelayStatus = "working"
	RelayStandingBy RelayStatus = "standing_by" // another relay of its outbox works
	RelayFailing    RelayStatus = "failing"
	RelayStopped    RelayStatus = "stopped"
)

// Limits of a relay's reports.
const (
	// RelayReportEvery is the longest time between two reports of a running relay.
	RelayReportEvery = 5 * time.Second
	// MaxParkedGroups and MaxRelayDestinations bound a report's lists.
	MaxParkedGroups      = 20
	MaxRelayDestinations = 100
)
