// The part of NVML's binary interface that we use. tests/targets/nvml_double.c, which is built with
// NVIDIA's own header, holds us to it.
#pragma once

#include <stdint.h>

enum nvml_status {
    NVML_OK = 0,
    NVML_NOT_SUPPORTED = 3,
    NVML_NO_PERMISSION = 4,
    NVML_NOT_FOUND = 6,
    NVML_TOO_SMALL = 7,
    NVML_GPU_IS_LOST = 15,
};

#define NVML_NOT_AVAILABLE UINT64_MAX
#define NVML_TEXT_SIZE 96

struct nvml_memory {
    uint64_t total, free, used; // the last includes what the driver reserves
};

struct nvml_memory_v2 {
    uint32_t version;
    uint64_t total, reserved, free, used;
};
#define NVML_MEMORY_V2 (2 << 24 | sizeof(struct nvml_memory_v2))

// Later versions of the call add fields to it.
struct nvml_process {
    uint32_t pid;
    uint64_t used_bytes;
};

struct nvml_process_sample {
    uint32_t pid;
    uint64_t timestamp_us;
    uint32_t percent, memory_percent, encoder_percent, decoder_percent;
};

// GPU performance monitoring, on Hopper and later: the means between two samples, in percent.
enum nvml_metric {
    NVML_SM_ACTIVITY = 2,
    NVML_TENSOR_ACTIVITY = 5,
    NVML_MEMORY_BANDWIDTH = 10,
};
typedef struct nvml_opaque_sample *nvml_sample;

struct nvml_metrics {
    uint32_t version, count;
    nvml_sample earlier, later;
    struct {
        enum nvml_metric id;
        enum nvml_status status;
        double value;
        const char *texts[3];
    } all[1024]; // each header declares more than the last
};
#define NVML_METRICS_V1 1

typedef struct nvml_opaque_device *nvml_handle;

// Each is null in a driver that is too old for it.
struct nvml_calls {
    enum nvml_status (*init)(void), (*shutdown)(void);
    const char *(*describe)(enum nvml_status);
    enum nvml_status (*driver_version)(char *, unsigned);
    enum nvml_status (*count)(unsigned *);
    enum nvml_status (*handle)(unsigned, nvml_handle *);
    enum nvml_status (*uuid)(nvml_handle, char *, unsigned), (*name)(nvml_handle, char *, unsigned);
    enum nvml_status (*minor_number)(nvml_handle, unsigned *);
    enum nvml_status (*mig_places)(nvml_handle, unsigned *);
    enum nvml_status (*mig_handle)(nvml_handle, unsigned, nvml_handle *);
    enum nvml_status (*utilization)(nvml_handle, unsigned percents[2]);
    enum nvml_status (*memory)(nvml_handle, struct nvml_memory *);
    enum nvml_status (*memory_v2)(nvml_handle, struct nvml_memory_v2 *);
    enum nvml_status (*power)(nvml_handle, unsigned *), (*power_limit)(nvml_handle, unsigned *);
    enum nvml_status (*processes)(nvml_handle, unsigned *, void *);
    enum nvml_status (*samples)(nvml_handle, struct nvml_process_sample *, unsigned *, uint64_t);
    enum nvml_status (*create_sample)(nvml_sample *), (*destroy_sample)(nvml_sample);
    enum nvml_status (*take_sample)(nvml_handle, nvml_sample);
    enum nvml_status (*metrics)(struct nvml_metrics *);
};
