package rmq

import (
	"context"
	"database/sql"
	"errors"
)

// A node of a Galera cluster may not yet have applied what another has committed. Writes are safe from that, because
// of two that meet, the later one fails. But a relay that missed a row which is set aside would let its key's next rows pass.

// causalReads has a transaction wait, as it begins, until its node has caught up.
var causalReads = sessionSetting{read: "SELECT @@wsrep_sync_wait", set: "SET SESSION wsrep_sync_wait = ", value: "1"}

// inspectGalera gives a database in such a cluster a pool with causal reads.
func (d *database) inspectGalera(ctx context.Context) error {
	var name, on string
	err := queryRow(ctx, d, "SHOW GLOBAL VARIABLES LIKE 'wsrep_on'").Scan(&name, &on)
	if pool, ok := d.Pool.(sqlPool); ok && on == "ON" {
		pool.during = causalReads
		d.readers = pool
	}
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	}
	return err
}
