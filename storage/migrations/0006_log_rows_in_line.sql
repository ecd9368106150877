-- A change holds two images. Past 2 kB, PostgreSQL would spend longer trying to compress the row
-- than it does on the rest of the write.
ALTER TABLE changes SET (toast_tuple_target = 8160);
