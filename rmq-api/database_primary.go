package rmq

import (
	"context"
	"errors"
	"regexp"
	"strconv"
	"time"

	"github.com/reliable-message/rmq/rmq-api/internal/sqldriver"
	"github.com/reliable-message/rmq/rmq-api/shared/replica"
)

// After a failover, the caller's pool may keep connections to a server that has become a standby. The helpers cannot choose
// where the pool connects. But they close such connections, so that it connects anew.

const leaveTimeout = time.Second

var errReadOnly = errors.New("the database server is read-only, as a standby or a replica is")

// mysqlNumber finds the number of an error. Drivers share only the text.
var mysqlNumber = regexp.MustCompile(`\bError (\d+)\b`)

// isReadOnly is an expression. It also holds for a MySQL account whose privileges let it write to a replica.
func (d Dialect) isReadOnly() string {
	return d.choose("current_setting('transaction_read_only') = 'on'", replica.ReadOnly, "0")
}

// serverName is an expression that differs between a primary and its successor.
func (d Dialect) serverName() string {
	return d.choose("CAST("+d.serverID()+" AS TEXT)", "CONCAT(@@hostname, ' ', @@port, ' ', @@server_id)", "''")
}

// requirePrimary fails on a connection whose server is read-only.
func (d Dialect) requirePrimary(ctx context.Context, on sqldriver.Querier) error {
	var readOnly bool
	if err := queryRow(ctx, on, "SELECT "+d.isReadOnly()).Scan(&readOnly); err != nil || !readOnly {
		return err
	}
	return errReadOnly
}

func (d Dialect) saysReadOnly(err error) bool {
	if d == MySQL && err != nil {
		for _, found := range mysqlNumber.FindAllStringSubmatch(err.Error(), -1) {
			if number, _ := strconv.ParseUint(found[1], 10, 16); replica.Refused(uint16(number)) {
				return true
			}
		}
	}
	return errors.Is(err, errReadOnly) || sqlState(err) == "25006"
}

// leaveStandby closes the pool's idle connections to read-only servers, if err has come from one. It returns err.
// Call it once the connection that failed is back in the pool.
func (d database) leaveStandby(ctx context.Context, err error) error {
	if d.saysReadOnly(err) {
		d.closeIdle(ctx, func(ctx context.Context, conn sqldriver.Querier) bool {
			if d.Dialect == MySQL { // only a query on a table shows that a Galera node is not ready
				if err := queryRow(ctx, conn, "SELECT 1 FROM "+d.anyTable+" LIMIT 0").Scan(); d.saysReadOnly(err) {
					return true
				}
			}
			return d.saysReadOnly(d.requirePrimary(ctx, conn))
		})
	}
	return err
}

func (d database) closeIdle(ctx context.Context, unfit func(context.Context, sqldriver.Querier) bool) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTimeout)
	defer cancel()
	d.CloseIdle(ctx, func(conn sqldriver.Querier) bool { return unfit(ctx, conn) })
}

// sqlState returns the code of a PostgreSQL error, or nothing. Its drivers share this method.
func sqlState(err error) string {
	var failure interface{ SQLState() string }
	if errors.As(err, &failure) {
		return failure.SQLState()
	}
	return ""
}
