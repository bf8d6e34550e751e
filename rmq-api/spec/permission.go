package spec

// Permission is one thing that a role allows.
type Permission string

// The permissions.
const (
	Produce     Permission = "produce"      // send, confirm and cancel; declare producers
	Consume     Permission = "consume"      // receive, acknowledge and fail
	Subscribe   Permission = "subscribe"    // bind one's own queues to a topic; WriteQueues includes it
	Read        Permission = "read"         // see settings, counts and messages, without bodies
	ReadBodies  Permission = "read_bodies"  // see bodies and headers
	Operate     Permission = "operate"      // resend, discard, decide, pause
	WriteQueues Permission = "write_queues" // declare and delete queues, topics and producers
	Audit       Permission = "audit"        // read and export the audit log
	Administer  Permission = "administer"   // users, roles and tokens; it includes Audit
	Schedule    Permission = "schedule"     // the calls of rmq-schedule
)

// Permissions lists every permission.
func Permissions() []Permission {
	return []Permission{Produce, Consume, Subscribe, Read, ReadBodies, Operate, WriteQueues, Audit, Administer, Schedule}
}
