package spec

// ServiceName is the name by which a registry knows the replicas of the service.
const ServiceName = "rmq"
