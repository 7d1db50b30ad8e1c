// Stands in for libnvidia-ml.so.1, since CI has no GPU. It is built with NVIDIA's own header.
//
// NVML_SCRIPT names a file that is read anew in each call. Its lines are "process PID MIB PERCENT",
// and quirks by name. With -DOLD_DRIVER it lacks all but the first version of each call.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the names are ours
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define MIB (1ULL << 20)
#define RESERVED_MIB 500
#define MAX_PROCESSES 8

static char cards[2], instances[2]; // their addresses are the handles
#define BUSY_CARD ((nvmlDevice_t)cards)
#define INSTANCE ((nvmlDevice_t)instances)

static struct script {
    char text[1024];
    unsigned count, pids[MAX_PROCESSES], mebibytes[MAX_PROCESSES], percents[MAX_PROCESSES];
    unsigned used_mib, percent;
} script;

static bool has(const char *quirk)
{
    return strstr(script.text, quirk);
}

// The processes are on the first card, or under MIG on its first instance.
static nvmlReturn_t load(nvmlDevice_t device)
{
    script = (struct script){0};
    FILE *file = fopen(getenv("NVML_SCRIPT"), "r");
    if (!file || !fread(script.text, 1, sizeof script.text - 1, file))
        abort();
    fclose(file);
    char *at = device == BUSY_CARD || device == INSTANCE ? script.text : "";
    for (; script.count < MAX_PROCESSES && (at = strstr(at, "process ")); script.count++) {
        script.pids[script.count] = strtoul(at + strlen("process "), &at, 10);
        script.used_mib += script.mebibytes[script.count] = strtoul(at, &at, 10);
        script.percent += script.percents[script.count] = strtoul(at, &at, 10);
    }
    if (device && has("hung"))
        sleep(1000);
    return device == BUSY_CARD && has("lost") ? NVML_ERROR_GPU_IS_LOST : NVML_SUCCESS;
}

static nvmlReturn_t load_unless_mig(nvmlDevice_t device)
{
    nvmlReturn_t status = load(device);
    return has("mig") ? NVML_ERROR_NOT_SUPPORTED : status;
}

nvmlReturn_t nvmlInit_v2(void)
{
    load(NULL);
    return has("mismatch") ? NVML_ERROR_LIB_RM_VERSION_MISMATCH : NVML_SUCCESS;
}

nvmlReturn_t nvmlShutdown(void)
{
    return NVML_SUCCESS;
}

const char *nvmlErrorString(nvmlReturn_t status)
{
    return status == NVML_ERROR_LIB_RM_VERSION_MISMATCH ? "Driver/library version mismatch" : "?";
}

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned size)
{
    snprintf(version, size, has("long-entries") ? "535.54.03" : "535.104.05");
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count)
{
    *count = sizeof cards;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device)
{
    load(NULL);
    *device = (nvmlDevice_t)&cards[index];
    return has("denied") && *device == BUSY_CARD ? NVML_ERROR_NO_PERMISSION : NVML_SUCCESS;
}

// As on many machines, the files are not in the order of the indexes.
nvmlReturn_t nvmlDeviceGetMinorNumber(nvmlDevice_t device, unsigned *minor)
{
    *minor = device == BUSY_CARD ? 1 : 0;
    return device == INSTANCE ? NVML_ERROR_INVALID_ARGUMENT : NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned size)
{
    snprintf(uuid, size, device == BUSY_CARD ? "GPU-a" : device == INSTANCE ? "MIG-a" : "GPU-b");
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned size)
{
    snprintf(name, size, "Double");
    return load(device);
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *rates)
{
    nvmlReturn_t status = load_unless_mig(device);
    *rates = (nvmlUtilization_t){.gpu = script.percent, .memory = 7};
    return status;
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned *milliwatts)
{
    nvmlReturn_t status = load(device);
    *milliwatts = 50000 + 3000 * script.percent;
    return has("no-power") || device == INSTANCE ? NVML_ERROR_NOT_SUPPORTED : status;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory)
{
    nvmlReturn_t status = load(device);
    *memory = (nvmlMemory_t){.total = 16384 * MIB, .used = (script.used_mib + RESERVED_MIB) * MIB};
    return status;
}

static unsigned long long bytes_of(unsigned index)
{
    return has("no-memory") ? (unsigned long long)NVML_VALUE_NOT_AVAILABLE
                            : script.mebibytes[index] * MIB;
}

// Samples come twice a second, by a clock whose epoch is its own.
nvmlReturn_t nvmlDeviceGetProcessUtilization(nvmlDevice_t device,
                                             nvmlProcessUtilizationSample_t *samples,
                                             unsigned *count, unsigned long long seen)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    unsigned long long stamp = (now.tv_sec * 2 + now.tv_nsec / 500000000) * 500000ULL + 12345;
    nvmlReturn_t status = load_unless_mig(device);
    if (status != NVML_SUCCESS || has("no-samples"))
        return status != NVML_SUCCESS ? status : NVML_ERROR_NOT_SUPPORTED;
    *count = 0;
    for (unsigned i = 0; stamp > seen && i < script.count; i++)
        if (script.percents[i])
            samples[(*count)++] =
                (nvmlProcessUtilizationSample_t){.pid = script.pids[i] + 500000 * has("mixed-pids"),
                                                 .timeStamp = stamp,
                                                 .smUtil = script.percents[i],
                                                 .memUtil = 3};
    return *count ? NVML_SUCCESS : NVML_ERROR_NOT_FOUND;
}

#ifdef OLD_DRIVER
nvmlReturn_t nvmlDeviceGetComputeRunningProcesses(nvmlDevice_t device, unsigned *count,
                                                  nvmlProcessInfo_v1_t *list)
{
    nvmlReturn_t status = load(device);
    for (*count = 0; *count < script.count; ++*count)
        list[*count] =
            (nvmlProcessInfo_v1_t){.pid = script.pids[*count], .usedGpuMemory = bytes_of(*count)};
    return status;
}
#else
nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned *count,
                                                     nvmlProcessInfo_t *list)
{
    nvmlReturn_t status = load(device);
    size_t size = sizeof *list + (has("long-entries") ? 8 : 0);
    memset(list, 0xff, size * script.count);
    for (*count = 0; *count < script.count; ++*count) {
        nvmlProcessInfo_t entry = {.pid = script.pids[*count], .usedGpuMemory = bytes_of(*count)};
        memcpy((char *)list + *count * size, &entry, sizeof entry);
    }
    return status;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory)
{
    if (memory->version != nvmlMemory_v2)
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    nvmlReturn_t status = load(device);
    memory->total = 16384 * MIB;
    memory->reserved = RESERVED_MIB * MIB;
    memory->used = script.used_mib * MIB;
    return status;
}

nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t device, unsigned *milliwatts)
{
    *milliwatts = 350000;
    return load(device);
}

// A sample is the device that it was taken of.
nvmlReturn_t nvmlGpmSampleAlloc(nvmlGpmSample_t *sample)
{
    nvmlDevice_t *device = calloc(1, sizeof(nvmlDevice_t));
    *sample = (nvmlGpmSample_t)device;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmSampleFree(nvmlGpmSample_t sample)
{
    free(sample);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmSampleGet(nvmlDevice_t device, nvmlGpmSample_t sample)
{
    nvmlReturn_t status = load(device);
    *(nvmlDevice_t *)sample = device;
    return has("hopper") ? status : NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlGpmMetricsGet(nvmlGpmMetricsGet_t *wanted)
{
    nvmlDevice_t device = *(nvmlDevice_t *)wanted->sample1;
    if (wanted->version != NVML_GPM_METRICS_GET_VERSION || wanted->sample1 == wanted->sample2 ||
        device != *(nvmlDevice_t *)wanted->sample2)
        return NVML_ERROR_INVALID_ARGUMENT;
    nvmlReturn_t status = load(device);
    for (nvmlGpmMetric_t *each = wanted->metrics; each < wanted->metrics + wanted->numMetrics;
         each++) {
        each->nvmlReturn = NVML_SUCCESS;
        each->value = each->metricId == NVML_GPM_METRIC_SM_UTIL           ? script.percent / 2.0
                      : each->metricId == NVML_GPM_METRIC_ANY_TENSOR_UTIL ? script.percent / 4.0
                      : each->metricId == NVML_GPM_METRIC_DRAM_BW_UTIL    ? script.percent / 8.0
                                                                          : 99;
    }
    return status;
}

nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t device, unsigned *count)
{
    *count = 7;
    return load(device);
}

nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t device, unsigned index,
                                                 nvmlDevice_t *instance)
{
    *instance = INSTANCE;
    return has("mig") && device == BUSY_CARD && index == 2 ? NVML_SUCCESS : NVML_ERROR_NOT_FOUND;
}
#endif
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
