name: Android
# Room compares the hash in this table with that of its entities when it opens the database.
detect: [room_master_table]
metadata: [room_master_table, android_metadata]
