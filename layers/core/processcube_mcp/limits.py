"""The limits that the manual states, most of them in docs/settings.md."""

# The files of one send, as base64, and half a MiB for the rest.
REQUEST_BYTES = 4608 * 1024
REPLY_BYTES = 6 * 1024 * 1024
NESTING_LEVELS = 64
ENGINE_NESTING_LEVELS = 100
BATCH_LENGTH = 50
DIAGRAM_BYTES = 10 * 1024 * 1024
FILE_BYTES = 3 * 1024 * 1024
# As base64 an image has to fit a reply, and the 5 MB and 8,000 pixels that Claude takes.
IMAGE_BYTES = 3584 * 1024
IMAGE_PIXELS = 8_000
PDF_SECONDS = 10.0
PDF_MEMORY_BYTES = 400 * 1024 * 1024
# A draft or a prepared action. Sealed, it has to fit DynamoDB's 400 KiB.
LINK_BYTES = 300_000
LINK_SECONDS = 3_600
REGEX_SECONDS = 0.1
# A result's text and structured content together.
RESULT_CHARACTERS = 100_000
# Facts go out twice, as text and as structured content.
PAGE_CHARACTERS = 40_000
PICTURE_CHARACTERS = 1_000_000
# The gateway gives up after 30 s and Lambda after 28 s.
REQUEST_SECONDS = 25.0
# So far may a time that the engine gives lie before ours, as when its clock is behind.
CLOCK_SLACK_SECONDS = 5

NOTE_CHARACTERS = 2_000
NOTES_PER_TASK = 50
REASON_CHARACTERS = 500
