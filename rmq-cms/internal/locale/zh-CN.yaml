app.name: RMQ
