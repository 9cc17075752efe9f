/* The camera's behaviour: when frames fall due, what they hold, and how they go wrong. */
#include "camera.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { MONO8 = 0x01080001, LAST_FRAME_ID = 65535, POLL_US = 2000, PADDING_LEVEL = 0xEE, IMAGE_CHUNK_ID = 0x1A6E };

static volatile Mill *mill;

static int64_t now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static int64_t lines_since(int64_t since_ns, int64_t lines_per_s) {
    int64_t elapsed_ns = now_ns() - since_ns;
    return elapsed_ns > 0 ? (int64_t)(elapsed_ns * 1e-9 * lines_per_s) : 0;
}

const char *mill_file(const char *name) {
    static char path[4096];
    const char *folder = getenv("REPLAY_MILL");
    snprintf(path, sizeof path, "%s/%s", folder ? folder : ".", name);
    return path;
}

static void *map_file(const char *name, size_t *size) {
    int file = open(mill_file(name), O_RDWR);
    if (file < 0) return NULL;
    *size = (size_t)lseek(file, 0, SEEK_END);
    void *memory = mmap(NULL, *size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return memory == MAP_FAILED ? NULL : memory;
}

bool mill_open(void) {
    size_t size = 0;
    mill = map_file("mill", &size);
    return mill && size == sizeof(Mill);
}

Health camera_health(const Camera *camera) { return (Health)mill->health[camera->index]; }

bool mill_has(Quirk quirks) { return mill->quirks & quirks; }

void camera_connect(Camera *camera, int index) {
    *camera = (Camera){.index = index, .registers = (int64_t *)mill->registers[index]};
    if (mill->powered_ns[index]) return;
    mill->powered_ns[index] = now_ns();
    memset(camera->registers, 0, sizeof mill->registers[index]);
    camera->registers[EXPOSURE_US] = 30;
    camera->registers[BUFFER_HEIGHT] = 256;
    camera->registers[WIDTH] = 512;
    camera->registers[HEIGHT] = mill_has(FRAME_GRABBER) ? 1 : 64;
    camera->registers[PIXEL_FORMAT] = MONO8;
    camera->registers[LINE_RATE] = 10000;
    camera->registers[ENCODER_DIVIDER] = 1;
    camera->registers[FAULT_NEXT_FRAME_ID] = 1;
}

/* The third byte of a pixel format's code is its bits a pixel. */
static size_t row_bytes(const Camera *camera) {
    return (size_t)(camera->registers[WIDTH] * ((camera->registers[PIXEL_FORMAT] >> 16) & 0xFF) / 8);
}

static size_t row_stride(const Camera *camera) { return row_bytes(camera) + camera->registers[FAULT_PADDING_BYTES]; }

static int64_t full_lines(const Camera *camera) {
    return camera->registers[mill_has(FRAME_GRABBER) ? BUFFER_HEIGHT : HEIGHT];
}

size_t camera_payload_bytes(const Camera *camera) {
    size_t chunk_words = camera->registers[CHUNK_MODE_ACTIVE] ? (mill_has(GIGE | USB3) ? 5 : 1) : 0;
    return row_stride(camera) * full_lines(camera) + chunk_words * sizeof(uint32_t);
}

/* An encoder triggers lines as the strip moves; a free-running camera takes them by its own clock. */
static int64_t lines_exposed(const Camera *camera) {
    if (camera->registers[TRIGGER_MODE]) return mill->line + lines_since(mill->since_ns, mill->lines_per_s);
    return lines_since(camera->started_ns, camera->registers[LINE_RATE]);
}

static bool start(Camera *camera) {
    char name[32];
    snprintf(name, sizeof name, "cam%d.raw", camera->index);
    camera->strip = map_file(name, &camera->strip_bytes);
    usleep(1000 * mill->start_delay_ms[camera->index]);
    camera->started_ns = now_ns();
    camera->next_line = camera->registers[TRIGGER_MODE] ? lines_exposed(camera) : 0;
    camera->frames = 0;
    return camera->strip && camera->strip_bytes >= row_bytes(camera);
}

bool camera_write(Camera *camera, Register target, int64_t value) {
    if (target == ACQUIRING) {
        if (value && !start(camera)) return false;
        mill->acquiring[camera->index] = camera->started = value;
    } else if (target == TRIGGER_MODE && camera->started) {
        return false;
    }
    camera->registers[target] = value;
    return true;
}

static bool push(Queue *queue, Buffer *buffer) {
    if (queue->count == MOST_BUFFERS) return false;
    queue->items[(queue->first + queue->count++) % MOST_BUFFERS] = buffer;
    return true;
}

static Buffer *pop(Queue *queue) {
    if (!queue->count) return NULL;
    queue->count--;
    return queue->items[queue->first++ % MOST_BUFFERS];
}

static bool falls_on(const Camera *camera, Register every) {
    return camera->registers[every] && camera->frames % camera->registers[every] == 0;
}

static void append(Buffer *buffer, uint32_t word) {
    memcpy(buffer->memory + buffer->filled_bytes, &word, sizeof word);
    buffer->filled_bytes += sizeof word;
}

static void append_trailer(Buffer *buffer, uint32_t id, uint32_t length) {
    if (!mill_has(GIGE | USB3)) return;
    append(buffer, mill_has(GIGE) ? htonl(id) : id);
    append(buffer, mill_has(GIGE) ? htonl(length) : length);
}

static int64_t next_frame_lines(const Camera *camera) {
    int64_t lines = camera->registers[FAULT_SHORT_LINES], every = camera->registers[FAULT_SHORT_EVERY];
    return lines && (!every || (camera->frames + 1) % every == 0) ? lines : full_lines(camera);
}

static void fill(const Camera *camera, Buffer *buffer, size_t lines) {
    size_t bytes = row_bytes(camera), stride = row_stride(camera), strip_rows = camera->strip_bytes / bytes;
    for (size_t row = 0; row < lines; row++) {
        memcpy(buffer->memory + row * stride, camera->strip + (camera->next_line + row) % strip_rows * bytes, bytes);
        memset(buffer->memory + row * stride + bytes, PADDING_LEVEL, stride - bytes);
    }
    buffer->filled_bytes = buffer->image_bytes = lines * stride;
    if (camera->registers[CHUNK_MODE_ACTIVE]) {
        int64_t travelled = camera->next_line - mill->encoder_zero[camera->index];
        uint32_t count = (uint32_t)(travelled * camera->registers[ENCODER_DIVIDER]);
        append_trailer(buffer, IMAGE_CHUNK_ID, (uint32_t)buffer->image_bytes);
        append(buffer, count);
        append_trailer(buffer, ENCODER_CHUNK_ID, sizeof count);
    }
    buffer->clock_ns = now_ns() - mill->powered_ns[camera->index];
    buffer->lines = lines;
    buffer->frame_id = (uint64_t)camera->registers[FAULT_NEXT_FRAME_ID];
    buffer->incomplete = falls_on(camera, FAULT_INCOMPLETE_EVERY);
}

/* Expose every frame that has fallen due. This runs before a buffer is handed back, so a frame that found no empty
 * buffer at its time is lost, and only its id shows it, as on a real link. */
static void catch_up(Camera *camera) {
    if (!camera->started || camera_health(camera) != PLUGGED_IN) return;
    int64_t *registers = camera->registers;
    int64_t lines, exposed = lines_exposed(camera);
    while (camera->next_line + (lines = next_frame_lines(camera)) <= exposed) {
        camera->frames++;
        Buffer *buffer = falls_on(camera, FAULT_DROP_EVERY) ? NULL : pop(&camera->empty);
        if (buffer) {
            fill(camera, buffer, (size_t)lines);
            push(&camera->filled, buffer);
        }
        camera->next_line += lines + registers[FAULT_MISSED_TRIGGERS];
        registers[FAULT_NEXT_FRAME_ID] = registers[FAULT_NEXT_FRAME_ID] % LAST_FRAME_ID + 1;
    }
}

bool camera_queue(Camera *camera, Buffer *buffer) {
    catch_up(camera);
    return buffer->size >= camera_payload_bytes(camera) && push(&camera->empty, buffer);
}

Buffer *camera_wait(Camera *camera, uint64_t timeout_ms) {
    int64_t deadline_ns = now_ns() + (int64_t)timeout_ms * 1000000;
    if (camera_health(camera) == DRIVER_CRASHES) _exit(EXIT_FAILURE);
    while (camera_health(camera) == DRIVER_HANGS) usleep(POLL_US);
    for (catch_up(camera); !camera->filled.count && now_ns() < deadline_ns; catch_up(camera)) usleep(POLL_US);
    return pop(&camera->filled);
}
