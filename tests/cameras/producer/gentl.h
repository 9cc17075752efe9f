/* The part of the GenTL standard's vocabulary that this producer speaks. */
#include <stddef.h>
#include <stdint.h>

typedef void *Handle;

typedef enum {
    SUCCESS = 0,
    ERR_NOT_IMPLEMENTED = -1003,
    ERR_INVALID_ID = -1007,
    ERR_IO = -1010,
    ERR_TIMEOUT = -1011,
    ERR_INVALID_BUFFER = -1013,
    ERR_NOT_AVAILABLE = -1014,
    ERR_INVALID_ADDRESS = -1015,
    ERR_BUFFER_TOO_SMALL = -1016,
} Status;

typedef enum { STRING = 1, INT32 = 5, UINT32 = 6, UINT64 = 8, POINTER = 10, BOOL8 = 11, SIZET = 12 } DataType;

enum { TL_TLTYPE = 4, TL_CHAR_ENCODING = 8, TL_VERSION_MAJOR = 9, TL_VERSION_MINOR = 10 };
enum { INTERFACE_TLTYPE = 2 };
enum { DEVICE_ID, DEVICE_VENDOR, DEVICE_MODEL, DEVICE_TLTYPE, DEVICE_ACCESS_STATUS = 5, DEVICE_SERIAL_NUMBER = 7 };
enum { PORT_TLTYPE = 3, PORT_LITTLE_ENDIAN = 5, PORT_BIG_ENDIAN, PORT_READ, PORT_WRITE, PORT_NA, PORT_NI };
enum { STREAM_ID, STREAM_PAYLOAD_SIZE = 7, STREAM_DEFINES_PAYLOAD_SIZE = 9, STREAM_TLTYPE, STREAM_FEWEST_BUFFERS = 12 };
enum { EVENT_TYPE, EVENT_SIZE_MAX = 3, EVENT_DATA_SIZE_MAX };
enum {
    BUFFER_BASE,
    BUFFER_SIZE,
    BUFFER_USER_DATA,
    BUFFER_IS_INCOMPLETE = 7,
    BUFFER_TLTYPE,
    BUFFER_SIZE_FILLED,
    BUFFER_X_PADDING = 14,
    BUFFER_FRAME_ID = 16,
    BUFFER_PAYLOAD_TYPE = 19,
    BUFFER_DELIVERED_HEIGHT = 22,
    BUFFER_TIMESTAMP_NS = 28,
    BUFFER_CONTAINS_CHUNKS = 30,
};
enum { URL_ITSELF = 0, NEW_BUFFER_EVENT = 1, DISCARD_ALL_BUFFERS = 4, ACCESS_READ_WRITE = 1, PAYLOAD_IMAGE = 1 };

typedef struct {
    Handle buffer;
    void *user_data;
} NewBufferEvent;

typedef struct {
    uint64_t id;
    ptrdiff_t offset;
    size_t length;
} Chunk;
