-- wrk script. Arguments: a file with one body on each line, how to vary them, and the request's head.
-- "spacing" spells the request's number in tabs and spaces, "field" puts it in prompt_cache_key.
-- The numbers start again in each turn. These three never repeat themselves: "fresh field" is like "field",
-- "fresh spacing" is like "spacing", and "fresh header" is like "spacing" with a traceparent header.
local bodies, variation, head, sent, turn = {}, nil, nil, 0, os.time()
local digits = {}
for byte = 0, 255 do
  digits[byte] = ""
  for place = 0, 7 do
    digits[byte] = digits[byte] .. (math.floor(byte / 2 ^ place) % 2 == 1 and "\t" or " ")
  end
end

function init(args)
  for line in io.lines(args[1]) do bodies[#bodies + 1] = line:sub(2) end
  variation, head = args[2], args[3]
end

function request()
  sent = sent + 1
  local start, traced = "{", ""
  if variation == "fresh header" then
    traced = string.format("traceparent: 00-4bf92f3577b34da6a3%06x%08x-00f067aa%08x-01\r\n", turn % 2 ^ 24, sent, sent)
  end
  if variation == "spacing" or variation == "fresh spacing" or variation == "fresh header" then
    start = "{" .. digits[sent % 256] .. digits[math.floor(sent / 256) % 256] .. digits[math.floor(sent / 65536) % 256]
    if variation == "fresh spacing" then start = start .. digits[turn % 256] .. digits[math.floor(turn / 256) % 256] end
  elseif variation == "field" then
    start = '{"prompt_cache_key": "' .. sent .. '", '
  elseif variation == "fresh field" then
    start = '{"prompt_cache_key": "' .. turn .. "-" .. sent .. '", '
  end
  local rest = bodies[sent % #bodies + 1]
  return head .. traced .. "Content-Length: " .. (#start + #rest) .. "\r\n\r\n" .. start .. rest
end

function done(summary)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.status
  io.write(string.format("%d %d %d\n", summary.requests, summary.duration, failed))
end
