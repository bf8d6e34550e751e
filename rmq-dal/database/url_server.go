package database

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"maps"
	"slices"

	mysqldriver "github.com/go-sql-driver/mysql"
)

// NewMySQLConnector is the driver's NewConnector, except that the server's refusal of a variable in the URL names it.
func NewMySQLConnector(config *mysqldriver.Config) (driver.Connector, error) {
	bare := config.Clone()
	bare.Params = nil
	connector, err := mysqldriver.NewConnector(bare)
	return variableSetter{connector, config.Params}, err
}

type variableSetter struct {
	driver.Connector
	// variables has an SQL expression for each name.
	variables map[string]string
}

func (s variableSetter) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := s.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(s.variables)) {
		_, err := conn.(driver.ExecerContext).ExecContext(ctx, "SET "+name+" = "+s.variables[name], nil)
		if e, refused := errors.AsType[*mysqldriver.MySQLError](err); refused {
			reason := e.Message
			if e.Number == 1054 || e.Number == 1064 { // it took the value for a column, or for no SQL at all
				reason = "its value must be a number, or text in single quotes"
			}
			err = fmt.Errorf("the server refuses the URL's parameter %s: %s", name, reason)
		}
		if err != nil {
			return nil, errors.Join(err, conn.Close())
		}
	}
	return conn, nil
}

// checkSchema refuses a search path that leads nowhere. Creating the schema would let a mistyped name start an empty RMQ.
func (d postgres) checkSchema(ctx context.Context, db *sql.DB) error {
	var found bool
	var path string
	if err := db.QueryRowContext(ctx, "SELECT current_schema() IS NOT NULL, current_setting('search_path')").Scan(&found, &path); err != nil || found {
		return sanitize(d, settingError(err)) // behind a pooler, this is the first statement with the URL's settings
	}
	return fmt.Errorf("the search path %s has no schema that this user may use: correct the URL's schema, make it with CREATE SCHEMA, or grant USAGE on it", path)
}
