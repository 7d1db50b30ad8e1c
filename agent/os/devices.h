#pragma once

// How many NVIDIA GPUs have a device file here. Loads no driver.
unsigned devices_count_gpus(void);
