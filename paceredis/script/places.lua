-- Each process that has calls in flight says how many at every visit, so a lost
-- visit does no lasting harm. One that stops visiting loses them.
local PLACES, PLACES_SIZE, PLACE_LIFE = '<ddd', 24, 12e9 -- the process, how many, and when they lapse

-- readPlaces leaves only other processes' live places in the key, and counts them.
local function readPlaces(key)
  local kept, used = {}, 0
  for at = 1, #key.places, PLACES_SIZE do
    local process, count, lapses = decode(PLACES, key.places, at)
    if process == callerId or lapses < key.now then
      key.changed = true
    else
      kept[#kept + 1], used = key.places:sub(at, at + PLACES_SIZE - 1), used + count
    end
  end
  key.places = table.concat(kept)
  return used
end

local function writePlaces(key, count)
  key.places, key.changed = key.places .. encode(PLACES, callerId, count, key.now + PLACE_LIFE), true
end
