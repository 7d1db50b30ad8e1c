#include "frameworks/torch_optimizer.h"

#include "common/text.h"
#include "cpython/dict.h"
#include "cpython/object.h"

#define WORD 8
#define MAX_BASES 8
#define MAX_WRAPPERS 3
#define MAX_FRAMES_SEARCHED 8
#define MAX_VARIABLES_SEARCHED 256
#define MALLOC_ALIGNMENT 16
#define HEAP_TYPE (1 << 9)

// In PyTorch's C++ objects. A TensorImpl points back at its Python object, which confirms them.
enum {
    TENSOR_FIRST_WORD = 16, // older releases have a flag before the TensorImpl
    IMPL_STORAGE = 16,
    IMPL_VERSION = 40,
    IMPL_SLOT = 48, // two words, of which one is the Python object with a flag in its lowest bit
    IMPL_SIZE = 64,
    STORAGE_DATA = 16,
    VERSION_NUMBER = 16,
};

static bool is_instance(const struct python *python, remote_address object, const char *class_name)
{
    size_t size = strlen(class_name) + 1;
    const struct layout *layout = &python->layout;
    remote_address type = python_field(python, object, layout->object_type);
    for (int depth = 0;
         depth < MAX_BASES && python_field(python, type, layout->type_flags) & HEAP_TYPE; depth++) {
        char name[32];
        if (size <= sizeof name &&
            memory_read(python->memory, python_field(python, type, layout->type_name), size,
                        name) &&
            memcmp(name, class_name, size) == 0)
            return true;
        type = python_field(python, type, layout->type_base);
    }
    return false;
}

static bool is_an_optimizer(const struct python *python, remote_address object)
{
    return is_instance(python, object, "Optimizer");
}

// One that the object is, or keeps under a usual name.
static remote_address find_in(const struct python *python, remote_address object)
{
    static const char *const names[] = {"optimizer", "optim", "opt"};
    const struct layout *layout = &python->layout;
    if (!(python_field(python, python_field(python, object, layout->object_type),
                       layout->type_flags) &
          HEAP_TYPE))
        return 0;
    if (is_an_optimizer(python, object))
        return object;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        remote_address kept = object_attribute(python, object, names[i]);
        if (is_an_optimizer(python, kept))
            return kept;
    }
    return 0;
}

static remote_address search_frame(const struct python *python, const struct raw_frame *frame)
{
    remote_address found = 0;
    for (uint32_t i = 0; !found && i < MIN(frame->code->local_count, MAX_VARIABLES_SEARCHED); i++) {
        remote_address value = frame_read_local(python, frame, (int32_t)i);
        if (value && object_type_is_named(python, value, "cell"))
            value = python_field(python, value, python->layout.cell_value);
        found = find_in(python, value);
    }
    dict_items globals = {0};
    if (!found && !frame->code->is_function &&
        dict_read(python, python_field(python, frame->address, python->layout.frame_globals),
                  &globals))
        for (size_t i = 1; !found && i <= MIN(globals.count, MAX_VARIABLES_SEARCHED); i++)
            found = find_in(python, globals.items[globals.count - i].value);
    array_fini(&globals);
    return found;
}

remote_address torch_optimizer_search(const struct python *python, const raw_frames *frames)
{
    // From the root, since a model's own frames are many and have none.
    remote_address found = 0;
    for (size_t i = frames->count, left = MAX_FRAMES_SEARCHED; !found && left && i-- > 0;) {
        const struct raw_frame *frame = &frames->items[i];
        if (frame->code && frame->code->kind.is_own) {
            found = search_frame(python, frame);
            left--;
        }
    }
    return found;
}

// Its TensorImpl, or 0.
static remote_address open_tensor(const struct python *python, remote_address tensor)
{
    for (int word = 0; tensor && word < 2; word++) {
        uint8_t bytes[IMPL_SIZE];
        struct view copy = {bytes, sizeof bytes};
        remote_address impl = python_field(python, tensor, TENSOR_FIRST_WORD + word * WORD);
        if (memory_read(python->memory, impl, sizeof bytes, bytes) &&
            ((view_word(copy, IMPL_SLOT) & ~UINT64_C(1)) == tensor ||
             (view_word(copy, IMPL_SLOT + WORD) & ~UINT64_C(1)) == tensor))
            return impl;
    }
    return 0;
}

static bool watch_version(struct torch_optimizer *optimizer, const struct python *python,
                          remote_address impl)
{
    remote_address version = python_field(python, impl, IMPL_VERSION);
    if (version) {
        optimizer->version = version;
        optimizer->version_type = memory_word(python->memory, version);
        optimizer->last = (uint32_t)python_field(python, version, VERSION_NUMBER);
    }
    return version;
}

// An item of a list, counted from its end and around. 0 if it is empty.
static remote_address item_from_end(const struct python *python, remote_address list,
                                    uint64_t distance)
{
    uint64_t length = python_field(python, list, python->layout.object_length);
    return length && object_type_is_named(python, list, "list")
               ? memory_word(python->memory, python_field(python, list, python->layout.list_items) +
                                                 (length - 1 - distance % length) * WORD)
               : 0;
}

// The value of a step that is on the CPU and is a float32, as it is by default; or 0.
static int64_t read_step_tensor(const struct python *python, remote_address impl)
{
    float value;
    remote_address data =
        python_field(python, python_field(python, impl, IMPL_STORAGE), STORAGE_DATA);
    bool is_sound = memory_read(python->memory, data, sizeof value, &value) && value >= 0 &&
                    value <= (float)(1 << 24) && value == (float)(int32_t)value;
    return is_sound ? (int64_t)value : 0;
}

static bool read_step_integer(struct torch_optimizer *optimizer, const struct python *python)
{
    uint64_t value;
    bool is_read =
        object_read_integer(python, dict_find(python, optimizer->parameter_state, "step"), &value);
    optimizer->last = is_read ? (int64_t)MIN(value, INT32_MAX) : optimizer->last;
    return is_read;
}

// The state is empty until the first step. From then on its "step" counts, if it has one.
static void look_at_state(struct torch_optimizer *optimizer, const struct python *python,
                          bool is_first_look)
{
    dict_items states = {0};
    optimizer->awaits_state = !dict_size(python, optimizer->state) ||
                              !dict_read(python, optimizer->state, &states) || !states.count;
    remote_address state =
        optimizer->awaits_state ? 0 : states.items[optimizer->attempt % states.count].value;
    array_fini(&states);
    optimizer->awaits_state |= !dict_size(python, state); // which is being filled
    remote_address step = state ? dict_find(python, state, "step") : 0;
    remote_address impl = open_tensor(python, step);
    optimizer->parameter_state = state;
    if (watch_version(optimizer, python, impl)) {
        optimizer->base = is_first_look ? optimizer->last : 0;
        optimizer->steps_before =
            MAX(read_step_tensor(python, impl) - optimizer->last, 0) + optimizer->base;
    } else if (step && read_step_integer(optimizer, python)) {
        optimizer->version = 0;
        optimizer->base = optimizer->steps_before = is_first_look ? optimizer->last : 0;
    } else {
        return;
    }
    optimizer->counts_exactly = true;
    optimizer->awaits_state = false;
}

// These are PyTorch's own that keep no "step". Muon decays a weight and then updates it.
static int64_t find_usual_stride(const struct python *python, remote_address object)
{
    return is_instance(python, object, "SGD") ? 1 : is_instance(python, object, "Muon") ? 2 : 0;
}

bool torch_optimizer_open(struct torch_optimizer *optimizer, const struct python *python,
                          remote_address object, unsigned attempt)
{
    // Wrappers have the real one as an attribute, and its members as properties.
    for (int depth = 0; depth < MAX_WRAPPERS; depth++) {
        remote_address inner = object_attribute(python, object, "optimizer");
        inner = inner ? inner : object_attribute(python, object, "optim");
        object = is_an_optimizer(python, inner) ? inner : object;
    }
    *optimizer = (struct torch_optimizer){object, object_attribute(python, object, "state"),
                                          .attempt = attempt,
                                          .usual_stride = find_usual_stride(python, object)};
    // The last parameter is the least likely to be frozen.
    remote_address group =
        item_from_end(python, object_attribute(python, object, "param_groups"), attempt);
    remote_address parameter = item_from_end(python, dict_find(python, group, "params"),
                                             attempt ? hash_mix(attempt, 1) : 0);
    bool is_open = watch_version(optimizer, python, open_tensor(python, parameter));
    optimizer->base = optimizer->last;
    if (is_open)
        look_at_state(optimizer, python, true);
    else
        *optimizer = (struct torch_optimizer){0};
    return is_open;
}

// Freeing a version overwrites its first words, and for a while leaves the number. Then glibc puts
// the size of the free block there.
static bool is_last_number(const struct torch_optimizer *optimizer, int64_t number)
{
    int64_t advance = number - optimizer->last;
    return advance == 1 || (advance > 1 && advance <= 4 * (optimizer->advance - 1) + 1 &&
                            number % MALLOC_ALIGNMENT);
}

bool torch_optimizer_count(struct torch_optimizer *optimizer, const struct python *python,
                           int64_t *count)
{
    if (optimizer->awaits_state)
        look_at_state(optimizer, python, false);
    uint64_t words[VERSION_NUMBER / WORD + 1];
    bool is_there = optimizer->version
                        ? memory_read(python->memory, optimizer->version, sizeof words, words)
                        : read_step_integer(optimizer, python);
    if (is_there && optimizer->version) {
        int64_t number = (uint32_t)words[VERSION_NUMBER / WORD];
        is_there = words[0] == optimizer->version_type && number >= optimizer->last;
        int64_t advance = number - optimizer->last;
        if (is_there || is_last_number(optimizer, number))
            optimizer->last = number;
        optimizer->advance = MAX(advance, MAX(optimizer->advance - 1, 1));
    }
    *count = optimizer->last - optimizer->base;
    return is_there;
}
