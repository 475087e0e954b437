-- Existing sessions have no encrypted password, so their text could not be searched for it.
DELETE FROM sign_ins;

-- AES-GCM, with a key derived from the session cookie. The database has only the cookie's hash.
ALTER TABLE sign_ins ADD COLUMN encrypted_password bytea NOT NULL;
