// Package replica has the signs of a MySQL server that takes no writes.
package replica

// ReadOnly is an expression. super_read_only implies read_only, which newer MariaDB spells in words.
const ReadOnly = "(CONCAT(@@read_only) NOT IN ('0', 'OFF') OR @@innodb_read_only)"

// Refused reports whether an error number says that the server is read-only, or is a Galera node that is not ready.
func Refused(number uint16) bool {
	return number == 1047 || number == 1290 || number == 1792 || number == 1836
}
