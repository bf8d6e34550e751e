DROP TABLE IF EXISTS rmq_format1_messages;
