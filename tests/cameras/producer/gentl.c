/* The GenTL entry points: one system, one interface, and on it the cameras of camera.c.
 * A camera's device, port, stream and event all have its `Camera` as their handle. */
#include "gentl.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "camera.h"

static Camera cameras[CAMERAS];
static char the_system, the_interface;
static const char *const CAMERA_IDS[CAMERAS] = {"cam0", "cam1"};
static const char *const SERIAL_NUMBERS[CAMERAS] = {"SN-100", "SN-101"};
static const char TRANSPORT[] = "Custom";

/* Every query ends in the same three arguments, and may be made without a place for the value to learn its size. */
typedef struct {
    int32_t *type;
    void *value;
    size_t *size;
} Reply;

static Status reply(Reply to, DataType type, const void *value, size_t size) {
    if (to.value && *to.size < size) return ERR_BUFFER_TOO_SMALL;
    if (to.value) memcpy(to.value, value, size);
    if (to.type) *to.type = type;
    *to.size = size;
    return SUCCESS;
}

static Status text(Reply to, const char *value) { return reply(to, STRING, value, strlen(value) + 1); }
static Status flag(Reply to, uint8_t value) { return reply(to, BOOL8, &value, sizeof value); }
static Status small(Reply to, DataType type, int32_t value) { return reply(to, type, &value, sizeof value); }
static Status large(Reply to, DataType type, uint64_t value) { return reply(to, type, &value, sizeof value); }

static Status give(Handle *out, Handle handle) {
    *out = handle;
    return SUCCESS;
}

static Status count(uint32_t *out, uint32_t value) {
    *out = value;
    return SUCCESS;
}

/* ---- The library and the system ---- */

Status GCInitLib(void) {
    for (int index = 0; index < CAMERAS; index++) camera_power_on(&cameras[index], index);
    return mill_open() ? SUCCESS : ERR_IO;
}

Status GCGetInfo(int32_t item, int32_t *type, void *value, size_t *size) {
    Reply to = {type, value, size};
    switch (item) {
    case TL_TLTYPE: return text(to, TRANSPORT);
    case TL_CHAR_ENCODING: return small(to, INT32, 0);
    case TL_VERSION_MAJOR: return small(to, UINT32, 1);
    case TL_VERSION_MINOR: return small(to, UINT32, 5);
    default: return text(to, "ORSIS test producer");
    }
}

Status GCGetLastError(int32_t *code, char *message, size_t *size) {
    *code = ERR_IO;
    return text((Reply){NULL, message, size}, "the replay producer refused");
}

Status TLOpen(Handle *system) { return give(system, &the_system); }
Status TLGetNumInterfaces(Handle system, uint32_t *number) { return count(number, 1); }
Status TLOpenInterface(Handle system, const char *id, Handle *interface) { return give(interface, &the_interface); }

Status TLGetInfo(Handle system, int32_t item, int32_t *type, void *value, size_t *size) {
    return GCGetInfo(item, type, value, size);
}

Status TLGetInterfaceID(Handle system, uint32_t index, char *id, size_t *size) {
    return text((Reply){NULL, id, size}, "mill");
}

/* ---- The interface ---- */

Status IFGetInfo(Handle interface, int32_t item, int32_t *type, void *value, size_t *size) {
    return text((Reply){type, value, size}, item == INTERFACE_TLTYPE ? TRANSPORT : "mill");
}

Status TLGetInterfaceInfo(Handle system, const char *id, int32_t item, int32_t *type, void *value, size_t *size) {
    return IFGetInfo(&the_interface, item, type, value, size);
}

static bool is_connected(const Camera *camera) { return camera_health(camera) != UNPLUGGED; }

static Camera *camera_called(const char *id) {
    for (int index = 0; index < CAMERAS; index++)
        if (strcmp(id, CAMERA_IDS[index]) == 0) return &cameras[index];
    return NULL;
}

Status IFGetNumDevices(Handle interface, uint32_t *number) {
    *number = 0;
    for (int index = 0; index < CAMERAS; index++) *number += is_connected(&cameras[index]);
    return SUCCESS;
}

Status IFGetDeviceID(Handle interface, uint32_t wanted, char *id, size_t *size) {
    for (int index = 0; index < CAMERAS; index++)
        if (is_connected(&cameras[index]) && wanted-- == 0) return text((Reply){NULL, id, size}, CAMERA_IDS[index]);
    return ERR_INVALID_ID;
}

Status IFOpenDevice(Handle interface, const char *id, int32_t access, Handle *device) {
    return camera_called(id) ? give(device, camera_called(id)) : ERR_INVALID_ID;
}

Status IFGetParentTL(Handle interface, Handle *system) { return give(system, &the_system); }

/* ---- A device and its registers ---- */

Status DevGetInfo(Camera *camera, int32_t item, int32_t *type, void *value, size_t *size) {
    Reply to = {type, value, size};
    switch (item) {
    case DEVICE_ID: return text(to, CAMERA_IDS[camera->index]);
    case DEVICE_VENDOR: return text(to, "ORSIS");
    case DEVICE_MODEL: return text(to, "Replay line scan");
    case DEVICE_TLTYPE: return text(to, TRANSPORT);
    case DEVICE_ACCESS_STATUS: return small(to, INT32, ACCESS_READ_WRITE);
    case DEVICE_SERIAL_NUMBER: return text(to, SERIAL_NUMBERS[camera->index]);
    default: return ERR_NOT_IMPLEMENTED;
    }
}

Status IFGetDeviceInfo(Handle interface, const char *id, int32_t item, int32_t *type, void *value, size_t *size) {
    return camera_called(id) ? DevGetInfo(camera_called(id), item, type, value, size) : ERR_INVALID_ID;
}

Status DevGetPort(Camera *camera, Handle *port) { return give(port, camera); }
Status DevGetParentIF(Camera *camera, Handle *interface) { return give(interface, &the_interface); }
Status DevGetNumDataStreams(Camera *camera, uint32_t *number) { return count(number, 1); }
Status DevOpenDataStream(Camera *camera, const char *id, Handle *stream) { return give(stream, camera); }

Status DevGetDataStreamID(Camera *camera, uint32_t index, char *id, size_t *size) {
    return text((Reply){NULL, id, size}, "lines");
}

Status GCGetPortInfo(Handle port, int32_t item, int32_t *type, void *value, size_t *size) {
    Reply to = {type, value, size};
    switch (item) {
    case PORT_LITTLE_ENDIAN:
    case PORT_READ:
    case PORT_WRITE: return flag(to, true);
    case PORT_BIG_ENDIAN:
    case PORT_NA:
    case PORT_NI: return flag(to, false);
    case PORT_TLTYPE: return text(to, TRANSPORT);
    default: return text(to, "Device");
    }
}

Status GCGetNumPortURLs(Handle port, uint32_t *number) { return count(number, 1); }

Status GCGetPortURLInfo(Handle port, uint32_t index, int32_t item, int32_t *type, void *value, size_t *size) {
    char url[4200];
    snprintf(url, sizeof url, "file://%s", mill_file("camera.xml"));
    return item == URL_ITSELF ? text((Reply){type, value, size}, url) : ERR_NOT_IMPLEMENTED;
}

static Status check_access(const Camera *camera, uint64_t address, size_t size) {
    if (!is_connected(camera)) return ERR_IO;
    return size == sizeof(int64_t) && address < sizeof camera->registers ? SUCCESS : ERR_INVALID_ADDRESS;
}

Status GCReadPort(Camera *camera, uint64_t address, void *value, size_t *size) {
    Status status = check_access(camera, address, *size);
    if (status == SUCCESS) memcpy(value, &camera->registers[address / sizeof(int64_t)], *size);
    return status;
}

Status GCWritePort(Camera *camera, uint64_t address, const void *value, size_t *size) {
    Status status = check_access(camera, address, *size);
    if (status != SUCCESS) return status;
    int64_t number;
    memcpy(&number, value, sizeof number);
    return camera_write(camera, (Register)(address / sizeof(int64_t)), number) ? SUCCESS : ERR_IO;
}

/* ---- A stream and its buffers ---- */

Status DSGetInfo(Camera *camera, int32_t item, int32_t *type, void *value, size_t *size) {
    Reply to = {type, value, size};
    switch (item) {
    case STREAM_ID: return text(to, "lines");
    case STREAM_PAYLOAD_SIZE: return large(to, SIZET, camera_payload_bytes(camera));
    case STREAM_DEFINES_PAYLOAD_SIZE: return flag(to, true);
    case STREAM_TLTYPE: return text(to, TRANSPORT);
    case STREAM_FEWEST_BUFFERS: return large(to, SIZET, 1);
    default: return ERR_NOT_IMPLEMENTED;
    }
}

Status DSGetParentDev(Camera *camera, Handle *device) { return give(device, camera); }

Status DSAnnounceBuffer(Camera *camera, void *memory, size_t size, void *user_data, Handle *handle) {
    Buffer *buffer = malloc(sizeof *buffer);
    if (!buffer) return ERR_IO;
    *buffer = (Buffer){.memory = memory, .size = size, .user_data = user_data};
    return give(handle, buffer);
}

Status DSRevokeBuffer(Camera *camera, Buffer *buffer, void **memory, void **user_data) {
    if (memory) *memory = buffer->memory;
    if (user_data) *user_data = buffer->user_data;
    free(buffer);
    return SUCCESS;
}

Status DSQueueBuffer(Camera *camera, Buffer *buffer) {
    return camera_queue(camera, buffer) ? SUCCESS : ERR_INVALID_BUFFER;
}

Status DSFlushQueue(Camera *camera, int32_t operation) {
    if (operation == DISCARD_ALL_BUFFERS) camera->empty.count = camera->filled.count = 0;
    return SUCCESS;
}

Status DSStopAcquisition(Camera *camera, int32_t flags) { return is_connected(camera) ? SUCCESS : ERR_IO; }

/* Timestamps and the image's size are left out, as some real producers leave them out. */
Status DSGetBufferInfo(Camera *camera, Buffer *buffer, int32_t item, int32_t *type, void *value, size_t *size) {
    Reply to = {type, value, size};
    switch (item) {
    case BUFFER_BASE: return large(to, POINTER, (uintptr_t)buffer->memory);
    case BUFFER_SIZE: return large(to, SIZET, buffer->size);
    case BUFFER_USER_DATA: return large(to, POINTER, (uintptr_t)buffer->user_data);
    case BUFFER_IS_INCOMPLETE: return flag(to, buffer->incomplete);
    case BUFFER_TLTYPE: return text(to, TRANSPORT);
    case BUFFER_PAYLOAD_TYPE: return large(to, SIZET, PAYLOAD_IMAGE);
    case BUFFER_FRAME_ID: return large(to, UINT64, buffer->frame_id);
    }
    if (camera->registers[FAULT_TERSE]) return ERR_NOT_IMPLEMENTED;
    switch (item) {
    case BUFFER_X_PADDING: return large(to, SIZET, (uint64_t)camera->registers[FAULT_PADDING_BYTES]);
    case BUFFER_DELIVERED_HEIGHT: return large(to, SIZET, buffer->lines);
    case BUFFER_CONTAINS_CHUNKS: return flag(to, camera->registers[CHUNK_MODE_ACTIVE] != 0);
    default: return ERR_NOT_IMPLEMENTED;
    }
}

Status DSGetBufferChunkData(Camera *camera, Buffer *buffer, Chunk *chunks, size_t *number) {
    *number = camera->registers[CHUNK_MODE_ACTIVE] ? 1 : 0;
    if (chunks && *number) *chunks = (Chunk){ENCODER_CHUNK_ID, (ptrdiff_t)camera_image_bytes(camera), sizeof(uint32_t)};
    return SUCCESS;
}

/* ---- The one event: a buffer has been filled ---- */

Status GCRegisterEvent(Handle module, int32_t kind, Handle *event) {
    return kind == NEW_BUFFER_EVENT ? give(event, module) : ERR_NOT_IMPLEMENTED;
}

Status EventGetInfo(Camera *camera, int32_t item, int32_t *type, void *value, size_t *size) {
    Reply to = {type, value, size};
    switch (item) {
    case EVENT_TYPE: return small(to, INT32, NEW_BUFFER_EVENT);
    case EVENT_SIZE_MAX:
    case EVENT_DATA_SIZE_MAX: return large(to, SIZET, sizeof(NewBufferEvent));
    default: return ERR_NOT_IMPLEMENTED;
    }
}

Status EventGetData(Camera *camera, NewBufferEvent *event, size_t *size, uint64_t timeout_ms) {
    Buffer *buffer = camera_wait(camera, timeout_ms);
    if (!buffer) return ERR_TIMEOUT;
    *event = (NewBufferEvent){buffer, buffer->user_data};
    *size = sizeof *event;
    return SUCCESS;
}

/* ---- Entry points that a consumer looks up, and that have nothing to do here ---- */

#define ALWAYS(status, name) Status name(void) { return status; }

ALWAYS(SUCCESS, GCCloseLib)
ALWAYS(SUCCESS, GCUnregisterEvent)
ALWAYS(SUCCESS, TLClose)
ALWAYS(SUCCESS, TLUpdateInterfaceList)
ALWAYS(SUCCESS, IFClose)
ALWAYS(SUCCESS, IFUpdateDeviceList)
ALWAYS(SUCCESS, DevClose)
ALWAYS(SUCCESS, DSStartAcquisition)
ALWAYS(SUCCESS, DSClose)
ALWAYS(SUCCESS, EventFlush)
ALWAYS(SUCCESS, EventKill)
ALWAYS(ERR_NOT_IMPLEMENTED, GCGetPortURL)
ALWAYS(ERR_NOT_IMPLEMENTED, GCReadPortStacked)
ALWAYS(ERR_NOT_IMPLEMENTED, GCWritePortStacked)
ALWAYS(ERR_NOT_IMPLEMENTED, DSAllocAndAnnounceBuffer)
ALWAYS(ERR_NOT_IMPLEMENTED, DSGetBufferID)
ALWAYS(ERR_NOT_IMPLEMENTED, DSGetNumBufferParts)
ALWAYS(ERR_NOT_IMPLEMENTED, DSGetBufferPartInfo)
ALWAYS(ERR_NOT_IMPLEMENTED, EventGetDataInfo)
ALWAYS(ERR_NOT_IMPLEMENTED, DSAnnounceCompositeBuffer)
ALWAYS(ERR_NOT_IMPLEMENTED, DSGetNumFlows)
ALWAYS(ERR_NOT_IMPLEMENTED, DSGetFlowInfo)
ALWAYS(ERR_NOT_IMPLEMENTED, DSGetNumBufferSegments)
ALWAYS(ERR_NOT_IMPLEMENTED, DSGetBufferSegmentInfo)
