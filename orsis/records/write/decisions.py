from orsis.records.write.review import decide as decide  # TEMPORARY
