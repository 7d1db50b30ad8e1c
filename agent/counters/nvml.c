#include "counters/nvml.h"

#include "common/clock.h"
#include "common/map.h"
#include "common/text.h"
#include "counters/nvml_abi.h"
#include "model/labels.h"

#include <dlfcn.h>
#include <string.h>

#define MAX_DEVICES 256
#define MAX_PROCESSES 4096 // on one device
#define LARGEST_PROCESS_SIZE 32
#define MAX_SILENCE_NS (1500 * MILLISECOND) // the driver samples at least once a second
#define MIN_ACTIVITY_INTERVAL_NS (100 * MILLISECOND)

#define CALL(nvml, name, ...) \
    ((nvml)->calls.name ? (nvml)->calls.name(__VA_ARGS__) : NVML_NOT_SUPPORTED)

struct device {
    nvml_handle handle;
    char index[24], labels[GPU_LABELS_SIZE];
    bool is_partitioned, is_lost, has_said_unsplit;
    unsigned minor, power_limit_mw;
    int64_t polled_ns;
    int64_t split_until_ns;  // its use is known by process until then
    uint64_t timestamp_us;   // of the last sample, by a clock of the driver's choice
    nvml_sample activity[2]; // the last, and one to take next; null if it has none
};

struct nvml {
    void *library;
    struct nvml_calls calls;
    size_t process_size;
    bool is_started;
    ARRAY(struct device) devices;
    uint64_t devices_hash;
    uint8_t processes[MAX_PROCESSES * LARGEST_PROCESS_SIZE];
    struct nvml_process_sample samples[MAX_PROCESSES];
    struct nvml_metrics metrics;
};

// One device's turn in a poll.
struct turn {
    struct nvml *nvml;
    struct device *device;
    struct gpu_poll *poll;
    int64_t now_ns;
    int percent; // of the whole device; -1 if it does not say
    unsigned process_count;
};

void gpu_poll_fini(struct gpu_poll *poll)
{
    array_fini(&poll->readings);
    array_fini(&poll->troubles);
}

struct nvml *nvml_create(void)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_NODELETE);
    if (!library)
        return NULL;
    struct nvml *nvml = NEW(struct nvml);
    nvml->library = library;
    nvml->calls = (struct nvml_calls){
        .init = dlsym(library, "nvmlInit_v2"),
        .shutdown = dlsym(library, "nvmlShutdown"),
        .describe = dlsym(library, "nvmlErrorString"),
        .driver_version = dlsym(library, "nvmlSystemGetDriverVersion"),
        .count = dlsym(library, "nvmlDeviceGetCount_v2"),
        .handle = dlsym(library, "nvmlDeviceGetHandleByIndex_v2"),
        .uuid = dlsym(library, "nvmlDeviceGetUUID"),
        .name = dlsym(library, "nvmlDeviceGetName"),
        .minor_number = dlsym(library, "nvmlDeviceGetMinorNumber"),
        .mig_places = dlsym(library, "nvmlDeviceGetMaxMigDeviceCount"),
        .mig_handle = dlsym(library, "nvmlDeviceGetMigDeviceHandleByIndex"),
        .utilization = dlsym(library, "nvmlDeviceGetUtilizationRates"),
        .memory = dlsym(library, "nvmlDeviceGetMemoryInfo"),
        .memory_v2 = dlsym(library, "nvmlDeviceGetMemoryInfo_v2"),
        .power = dlsym(library, "nvmlDeviceGetPowerUsage"),
        .power_limit = dlsym(library, "nvmlDeviceGetEnforcedPowerLimit"),
        .samples = dlsym(library, "nvmlDeviceGetProcessUtilization"),
        .create_sample = dlsym(library, "nvmlGpmSampleAlloc"),
        .destroy_sample = dlsym(library, "nvmlGpmSampleFree"),
        .take_sample = dlsym(library, "nvmlGpmSampleGet"),
        .metrics = dlsym(library, "nvmlGpmMetricsGet"),
    };
    return nvml;
}

static void stop_watching_activity(const struct nvml *nvml, struct device *device)
{
    for (size_t i = 0; i < COUNT_OF(device->activity); i++) {
        if (device->activity[i])
            CALL(nvml, destroy_sample, device->activity[i]);
        device->activity[i] = NULL;
    }
}

static void stop(struct nvml *nvml)
{
    array_each(device, &nvml->devices)
        stop_watching_activity(nvml, device);
    if (nvml->is_started && nvml->calls.shutdown)
        nvml->calls.shutdown();
    nvml->is_started = false;
    array_fini(&nvml->devices);
}

void nvml_destroy(struct nvml *nvml)
{
    stop(nvml);
    dlclose(nvml->library);
    free(nvml);
}

// Drivers 535.43 to 535.86 write longer entries than any header declares.
static void choose_process_call(struct nvml *nvml)
{
    char version[NVML_TEXT_SIZE] = "", *minor;
    CALL(nvml, driver_version, version, sizeof version - 1);
    bool is_535 = strtol(version, &minor, 10) == 535 && *minor;
    long update = is_535 ? strtol(minor + 1, NULL, 10) : 0;
    const struct {
        const char *name;
        size_t size;
    } choices[] = {
        {"nvmlDeviceGetComputeRunningProcesses_v3", update >= 43 && update <= 86 ? 32 : 24},
        {"nvmlDeviceGetComputeRunningProcesses_v2", 24},
        {"nvmlDeviceGetComputeRunningProcesses", 16},
    };
    for (size_t i = 0; !nvml->calls.processes && i < COUNT_OF(choices); i++) {
        nvml->calls.processes = dlsym(nvml->library, choices[i].name);
        nvml->process_size = choices[i].size;
    }
}

static void add_device(struct nvml *nvml, nvml_handle handle, const char *index, unsigned minor)
{
    char uuid[NVML_TEXT_SIZE] = "", model[NVML_TEXT_SIZE] = "";
    struct labels labels = {0};
    struct device device = {handle, .minor = minor, .polled_ns = clock_monotonic_ns()};
    device.split_until_ns = device.polled_ns;
    CALL(nvml, uuid, handle, uuid, sizeof uuid - 1);
    CALL(nvml, name, handle, model, sizeof model - 1);
    CALL(nvml, power_limit, handle, &device.power_limit_mw);
    labels_set(&labels, "index", index);
    labels_set(&labels, "uuid", uuid);
    labels_set(&labels, "model", model);
    text_copy_printable(device.index, sizeof device.index, index);
    memcpy(device.labels, labels.text, sizeof device.labels - 1);
    // Only what it has sampled from now on is of this run.
    unsigned count = MAX_PROCESSES;
    if (CALL(nvml, samples, handle, nvml->samples, &count, 0) == NVML_OK)
        for (unsigned i = 0; i < MIN(count, MAX_PROCESSES); i++)
            device.timestamp_us = MAX(device.timestamp_us, nvml->samples[i].timestamp_us);
    if (CALL(nvml, create_sample, &device.activity[0]) != NVML_OK ||
        CALL(nvml, create_sample, &device.activity[1]) != NVML_OK ||
        CALL(nvml, take_sample, handle, device.activity[0]) != NVML_OK)
        stop_watching_activity(nvml, &device);
    array_push(&nvml->devices, device);
}

// Under MIG each instance has memory and processes of its own, and only power is the card's.
static void add_card(struct nvml *nvml, unsigned number)
{
    char index[24];
    nvml_handle card, instance;
    if (CALL(nvml, handle, number, &card) != NVML_OK) // a container may be denied some
        return;
    snprintf(index, sizeof index, "%u", number);
    size_t at = nvml->devices.count;
    unsigned minor = UINT_MAX, places = 0;
    CALL(nvml, minor_number, card, &minor);
    add_device(nvml, card, index, minor);
    CALL(nvml, mig_places, card, &places);
    for (unsigned place = 0; place < MIN(places, MAX_DEVICES); place++) {
        if (CALL(nvml, mig_handle, card, place, &instance) != NVML_OK)
            continue;
        snprintf(index, sizeof index, "%u/%u", number, place);
        add_device(nvml, instance, index, minor);
        nvml->devices.items[at].is_partitioned = true;
    }
}

// Partitions are made and unmade between jobs, and each new one has a new UUID.
static uint64_t hash_devices(const struct nvml *nvml)
{
    unsigned count = 0;
    CALL(nvml, count, &count);
    uint64_t hash = count;
    for (unsigned number = 0; number < MIN(count, MAX_DEVICES); number++) {
        nvml_handle card, instance;
        unsigned places = 0;
        if (CALL(nvml, handle, number, &card) == NVML_OK)
            CALL(nvml, mig_places, card, &places);
        for (unsigned place = 0; place < MIN(places, MAX_DEVICES); place++) {
            char uuid[NVML_TEXT_SIZE] = "";
            if (CALL(nvml, mig_handle, card, place, &instance) == NVML_OK &&
                CALL(nvml, uuid, instance, uuid, sizeof uuid - 1) == NVML_OK)
                hash = hash_bytes(hash, uuid, strlen(uuid));
        }
    }
    return hash;
}

bool nvml_review(struct nvml *nvml)
{
    array_each(device, &nvml->devices)
        device->is_lost = false;
    return hash_devices(nvml) == nvml->devices_hash;
}

bool nvml_start(struct nvml *nvml, struct error *error)
{
    stop(nvml);
    unsigned count = 0;
    enum nvml_status status = nvml->calls.init ? nvml->calls.init() : NVML_NOT_SUPPORTED;
    if ((nvml->is_started = status == NVML_OK))
        status = CALL(nvml, count, &count);
    if (status != NVML_OK)
        return FAIL(error, "NVML says '%s'",
                    nvml->calls.describe ? nvml->calls.describe(status) : "");
    choose_process_call(nvml);
    nvml->devices_hash = hash_devices(nvml);
    for (unsigned number = 0; number < MIN(count, MAX_DEVICES); number++)
        add_card(nvml, number);
    return nvml->devices.count || FAIL(error, "NVML finds none that it may use");
}

static void add_trouble(const struct turn *turn, const char *before, const char *after)
{
    struct gpu_trouble trouble = {.minor = turn->device->minor};
    error_format(&trouble.error, "%s GPU %s%s", before, turn->device->index, after);
    array_push(&turn->poll->troubles, trouble);
}

static bool is_answered(const struct turn *turn, enum nvml_status status)
{
    if (status == NVML_GPU_IS_LOST && !turn->device->is_lost) {
        turn->device->is_lost = true;
        add_trouble(turn, "lost", ", which no longer answers; dmesg there says why");
    }
    return status == NVML_OK;
}

static struct reading *add(const struct turn *turn, Wire__Gauge gauge, uint32_t pid, uint64_t value)
{
    struct gpu_reading found = {.minor = turn->device->minor,
                                .pid = pid,
                                .reading = {gauge, .start_ns = turn->device->polled_ns,
                                            .end_ns = turn->now_ns,
                                            .value = (int64_t)MIN(value, MAX_READING)}};
    memcpy(found.device, turn->device->labels, sizeof found.device);
    array_push(&turn->poll->readings, found);
    return &array_last(&turn->poll->readings)->reading;
}

static void ask_about_device(struct turn *turn)
{
    const struct nvml *nvml = turn->nvml;
    nvml_handle handle = turn->device->handle;
    unsigned percents[2], milliwatts;
    if (is_answered(turn, CALL(nvml, utilization, handle, percents)) && percents[0] <= 100)
        add(turn, WIRE__GAUGE__GPU_USE, 0, UINT64_C(10) * (turn->percent = (int)percents[0]));
    if (is_answered(turn, CALL(nvml, power, handle, &milliwatts)))
        add(turn, WIRE__GAUGE__GPU_POWER, 0, milliwatts)->limit = turn->device->power_limit_mw;

    struct nvml_memory memory;
    struct nvml_memory_v2 v2 = {.version = NVML_MEMORY_V2};
    if (CALL(nvml, memory_v2, handle, &v2) == NVML_OK)
        memory = (struct nvml_memory){v2.total, v2.free, v2.used};
    else if (!is_answered(turn, CALL(nvml, memory, handle, &memory)))
        return;
    if (memory.used != NVML_NOT_AVAILABLE && !turn->device->is_partitioned)
        add(turn, WIRE__GAUGE__GPU_MEMORY, 0, memory.used / KIB)->limit =
            (int64_t)(memory.total / KIB);
}

static void ask_about_activity(const struct turn *turn)
{
    static const struct {
        enum nvml_metric id;
        Wire__Gauge gauge;
    } wanted[] = {{NVML_SM_ACTIVITY, WIRE__GAUGE__GPU_SM_ACTIVITY},
                  {NVML_TENSOR_ACTIVITY, WIRE__GAUGE__GPU_TENSOR_ACTIVITY},
                  {NVML_MEMORY_BANDWIDTH, WIRE__GAUGE__GPU_MEMORY_BANDWIDTH}};
    struct nvml *nvml = turn->nvml;
    struct nvml_metrics *metrics = &nvml->metrics;
    nvml_sample *samples = turn->device->activity;
    if (!*samples || turn->now_ns - turn->device->polled_ns < MIN_ACTIVITY_INTERVAL_NS ||
        !is_answered(turn, CALL(nvml, take_sample, turn->device->handle, samples[1])))
        return;
    *metrics =
        (struct nvml_metrics){NVML_METRICS_V1, COUNT_OF(wanted), samples[0], .later = samples[1]};
    samples[0] = metrics->later;
    samples[1] = metrics->earlier;
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        metrics->all[i].id = wanted[i].id;
    if (CALL(nvml, metrics, metrics) != NVML_OK)
        return;
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        if (metrics->all[i].status == NVML_OK && metrics->all[i].value >= 0)
            add(turn, wanted[i].gauge, 0, (uint64_t)(10 * MIN(metrics->all[i].value, 100) + 0.5));
}

static struct nvml_process process_at(const struct nvml *nvml, size_t index)
{
    struct nvml_process process;
    memcpy(&process, nvml->processes + index * nvml->process_size, sizeof process);
    return process;
}

static void ask_for_processes(struct turn *turn)
{
    struct nvml *nvml = turn->nvml;
    unsigned count = MAX_PROCESSES;
    if (!is_answered(turn, CALL(nvml, processes, turn->device->handle, &count, nvml->processes)))
        return;
    turn->process_count = MIN(count, MAX_PROCESSES);
    for (unsigned i = 0; i < turn->process_count; i++) {
        struct nvml_process process = process_at(nvml, i);
        if (process.pid && process.used_bytes != NVML_NOT_AVAILABLE)
            add(turn, WIRE__GAUGE__GPU_MEMORY, process.pid, process.used_bytes / KIB);
    }
}

static void add_use(const struct turn *turn, uint32_t pid, uint64_t per_mille)
{
    if (pid)
        add(turn, WIRE__GAUGE__GPU_USE, pid, per_mille)->start_ns = turn->device->split_until_ns;
}

// A process has no sample for a period in which it was idle.
static void add_samples(const struct turn *turn, unsigned count)
{
    struct map sums = {0}, counts = {0};
    uint64_t periods = 1;
    const struct nvml_process_sample *samples = turn->nvml->samples;
    for (unsigned i = 0; i < count; i++) {
        uint32_t pid = samples[i].pid;
        turn->device->timestamp_us = MAX(turn->device->timestamp_us, samples[i].timestamp_us);
        if (!pid || samples[i].percent > 100)
            continue;
        map_put(&sums, pid, MAX(map_get(&sums, pid), 1) + samples[i].percent);
        map_put(&counts, pid, map_get(&counts, pid) + 1);
        periods = MAX(periods, map_get(&counts, pid));
    }
    for (size_t i = 0; i < sums.capacity; i++)
        if (sums.entries[i].value)
            add_use(turn, sums.entries[i].key, (sums.entries[i].value - 1) * 10 / periods);
    // In a container the two calls may number processes differently, and then none is known idle.
    size_t listed = 0;
    for (unsigned i = 0; i < turn->process_count; i++)
        listed += map_get(&sums, process_at(turn->nvml, i).pid) != 0;
    for (unsigned i = 0; (listed || !sums.count) && i < turn->process_count; i++)
        if (!map_get(&sums, process_at(turn->nvml, i).pid))
            add_use(turn, process_at(turn->nvml, i).pid, 0);
    map_fini(&sums);
    map_fini(&counts);
}

static void ask_who_uses_it(const struct turn *turn)
{
    struct nvml *nvml = turn->nvml;
    struct device *device = turn->device;
    unsigned count = MAX_PROCESSES;
    enum nvml_status status =
        CALL(nvml, samples, device->handle, nvml->samples, &count, device->timestamp_us);
    // This means both "idle" and "no sample since".
    if (status == NVML_NOT_FOUND && turn->percent &&
        turn->now_ns - device->split_until_ns < MAX_SILENCE_NS)
        return;
    if (is_answered(turn, status) || status == NVML_NOT_FOUND) {
        add_samples(turn, status == NVML_OK ? MIN(count, MAX_PROCESSES) : 0);
    } else if (turn->process_count == 1 && turn->percent >= 0) {
        add_use(turn, process_at(nvml, 0).pid, UINT64_C(10) * turn->percent);
    } else if (turn->process_count && !device->is_lost && !device->has_said_unsplit) {
        device->has_said_unsplit = true;
        add_trouble(turn, "cannot tell how busy each process keeps",
                    ": its driver does not say, as under MIG");
    }
    device->split_until_ns = turn->now_ns;
}

void nvml_poll(struct nvml *nvml, struct gpu_poll *poll)
{
    array_each(device, &nvml->devices) {
        struct turn turn = {nvml, device, poll, clock_monotonic_ns(), .percent = -1};
        if (!device->is_lost) {
            ask_about_device(&turn);
            ask_about_activity(&turn);
        }
        if (!device->is_lost && !device->is_partitioned) {
            ask_for_processes(&turn);
            ask_who_uses_it(&turn);
        }
        device->polled_ns = turn.now_ns;
    }
}
