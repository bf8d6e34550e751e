// Package upgrade tests that this build takes over what earlier releases stored.
//
// Each folder in testdata is one storage format, as a release left it in each database and in RabbitMQ.
// scripts/record-format.sh adds one. Never edit a folder by hand.
package upgrade
