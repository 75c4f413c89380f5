-- +goose Up

-- For the devices, the people and the latest uses of a rule that the whole fleet has met.
CREATE INDEX last_uses_device ON last_uses (topic, name, device, happened);
CREATE INDEX last_uses_person ON last_uses (topic, name, person, happened);
CREATE INDEX last_uses_happened ON last_uses (topic, name, happened);
