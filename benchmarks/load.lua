-- Sends one kind of request, with new numbers in each, and checks every reply.
--
-- Its arguments are a body, a pattern that a good reply has, and how many partitions and tables there
-- are. In the body, @P@ is a random partition and each @R@ another, @S@ is a random sort key, @T@ a
-- random table, and @V@ a number that changes each time. A fifth argument names a file of whole requests
-- to send instead, each ending in a zero byte.

local threads = {}
local parts, slots, prepared = {}, {}, {}
local expected, partitions, tables, head
local version = 0

function setup(thread)
  table.insert(threads, thread)
end

function init(args)
  expected, partitions, tables = args[2], tonumber(args[3]), tonumber(args[4])
  good, bad, refused, first_bad = 0, 0, 0, ""
  math.randomseed(os.time())
  for text, slot in (args[1] .. "@E@"):gmatch("(.-)@(%u)@") do
    table.insert(parts, text)
    table.insert(parts, "")
    slots[#parts] = slot
  end
  if args[5] then
    for text in io.open(args[5]):read("*a"):gmatch("%Z+") do table.insert(prepared, text) end
  end
  head = wrk.format("POST", "/", nil, nil):sub(1, -3) .. "Content-Length: "
end

function request()
  if #prepared > 0 then return prepared[math.random(#prepared)] end
  version = version + 1
  local values = {
    P = math.random(0, partitions - 1), S = math.random(0, 99), T = math.random(0, tables - 1),
    V = version, E = "",
  }
  for position, slot in pairs(slots) do
    parts[position] = values[slot] or math.random(0, partitions - 1)
  end
  local body = table.concat(parts)
  return head .. #body .. "\r\n\r\n" .. body
end

function response(status, _, body)
  if status == 200 and (body:sub(1, 300):find(expected) or body:sub(-300):find(expected)) then
    good = good + 1
  elseif body:find("#ThrottlingException", 1, true) then
    refused = refused + 1
  else
    bad = bad + 1
    if bad == 1 then first_bad = status .. " " .. body:sub(1, 300):gsub("%c", " ") end
  end
end

function done(summary, latency)
  local thread, errors = threads[1], summary.errors
  local lost = errors.connect + errors.read + errors.write + errors.timeout
  print(table.concat({
    "RESULT", summary.duration, thread:get("good"), thread:get("refused"),
    thread:get("bad") + lost, latency.max, thread:get("first_bad"),
  }, "\t"))
end
