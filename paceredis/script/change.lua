-- inherit makes a new edition continue the parts of an old one from the time of
-- the change. It reports whether every part found one to continue.
local function inherit(edition, old, changed)
  local function adopt(part, from)
    local rule, was = part.rule, from.rule
    if rule.code == WINDOW then
      Window.room(from, changed) -- what has expired stays expired under a longer period
      return (Window.read(rule, writeParts({from}, ''), 1))
    end
    catchUp(from, changed)
    local balance = was.capacity - from.used
    if balance > 0 and rule.code ~= BUCKET then
      part.used = from.used / was.capacity * rule.capacity -- as full as before
    else
      part.used = max(rule.capacity - balance / was.permit * rule.permit, 0) -- as many permits
    end
    if from.warmth > 0 and rule.ramp then part.warmth = from.warmth / was.ramp.warm * rule.ramp.warm end
    part.at = changed
    return part
  end

  local function likeness(a, b)
    if a.code ~= b.code or a.perCall ~= b.perCall then return 0 end
    if a.period ~= b.period then return 1 end
    local sameRamp = a.ramp == b.ramp or a.ramp and b.ramp and a.ramp.length == b.ramp.length and a.ramp.warm == b.ramp.warm
    return sameRamp and a.permit == b.permit and a.nano == b.nano and a.capacity == b.capacity and 3 or 2
  end

  -- The closest matches go first, so that parts may be reordered, added or dropped.
  local paired, taken, count = {}, {}, 0
  for least = 3, 1, -1 do
    for i = 1, #edition do
      for j = 1, #old do
        if not paired[i] and not taken[j] and likeness(edition[i].rule, old[j].rule) >= least then
          edition[i], paired[i], taken[j], count = adopt(edition[i], old[j]), true, true, count + 1
        end
      end
    end
  end
  return count == #edition
end
