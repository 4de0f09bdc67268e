/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The faults of the kernel and of the host, as doc/simulator.rst lists them. */

#include <errno.h>
#include <string.h>

#include "command.h"

struct uv_device *
uv_named_device(struct sim_spec *spec, const char *key)
{
	uint64_t index = sim_spec_number(spec, key, SIM_ANY, SIM_MAX_DEVICES);

	if (index < kernel.device_count)
		return &kernel.devices[index];
	if (index != SIM_ANY)
		sim_spec_error(spec, "there is no device %u", (unsigned int)index);
	return NULL;
}

struct uv_device *
uv_required_device(struct sim_spec *spec)
{
	struct uv_device *dev = uv_named_device(spec, NULL);

	if (dev == NULL)
		sim_spec_error(spec, "needs a device's number");
	return sim_spec_done(spec) ? dev : NULL;
}

static void
set_memlock(struct sim_spec *spec)
{
	uint64_t bytes = sim_spec_is(spec, NULL, "none") ? UINT64_MAX :
							   sim_spec_required(spec, 0, UINT64_MAX);

	if (sim_spec_done(spec))
		kernel.faults.memlock = bytes;
}

static void
set_trap(struct sim_spec *spec)
{
	bool on = sim_spec_flag(spec, NULL);

#ifndef __x86_64__
	sim_spec_error(spec, "works on x86-64 only");
#endif
	if (sim_spec_done(spec))
		kernel.faults.trap = on;
}

static int
error_number(struct sim_spec *spec)
{
	const char *name = sim_spec_text(spec, "errno");

	for (int error = 1; name != NULL && error <= EHWPOISON; error++) {
		if (strerrorname_np(error) != NULL && strcmp(strerrorname_np(error), name) == 0)
			return error;
	}
	return (int)sim_spec_number(spec, "errno", ENOMEM, EHWPOISON);
}

static void
fail_command(struct sim_spec *spec)
{
	__typeof__(kernel.faults.command) fault = {0};
	const char *name = sim_spec_text(spec, "name");

	if (!sim_spec_is(spec, NULL, "none")) {
		fault.first = sim_spec_required(spec, 1, UINT64_MAX);
		fault.count = sim_spec_number(spec, "count", 1, UINT64_MAX);
		fault.error = error_number(spec);
	}
	if (name != NULL && !uv_command_exists(name))
		sim_spec_error(spec, "there is no command '%s'", name);
	snprintf(fault.name, sizeof(fault.name), "%s", name == NULL ? "" : name);
	if (sim_spec_done(spec))
		kernel.faults.command = fault;
}

static void
delay_commands(struct sim_spec *spec)
{
	__typeof__(kernel.faults.delay) fault = {
		.ns = sim_spec_required(spec, 0, UINT32_MAX) * NS_PER_US,
		.dev = uv_named_device(spec, "device"),
	};
	const char *name = sim_spec_text(spec, "name");

	if (name != NULL && !uv_command_exists(name))
		sim_spec_error(spec, "there is no command '%s'", name);
	snprintf(fault.name, sizeof(fault.name), "%s", name == NULL ? "" : name);
	if (!sim_spec_done(spec))
		return;
	kernel.faults.delay = fault;
	if (fault.ns == 0)
		uv_delay_release(UINT64_MAX);
}

static void
unplug(struct sim_spec *spec)
{
	bool surprise = sim_spec_flag(spec, "surprise");
	struct uv_device *dev = uv_required_device(spec);

	if (dev == NULL)
		return;
	uv_unbind(dev, strcmp(spec->name, "vfio-pci") == 0 ? spec->name : NULL);
	if (surprise) {
		uv_sysfs_remove("sys/bus/pci/devices/%s", dev->pci);
		dev->gone = true;
		sim_device_set_dead(dev->sim, true);
	}
}

static void
plug(struct sim_spec *spec)
{
	struct uv_device *dev = uv_required_device(spec);

	if (dev == NULL)
		return;
	dev->gone = false;
	sim_device_set_dead(dev->sim, false);
	if (!uv_bind(dev))
		sim_spec_error(spec, "cannot write to %s", kernel.path);
}

static void
deny_node(struct sim_spec *spec)
{
	if (!sim_spec_is(spec, NULL, "none")) {
		const struct uv_device *dev = uv_required_device(spec);

		if (dev != NULL)
			uv_deny_node(dev, true);
	} else if (sim_spec_done(spec)) {
		for (unsigned int i = 0; i < kernel.device_count; i++)
			uv_deny_node(&kernel.devices[i], false);
	}
}

static void
refuse_netlink(struct sim_spec *spec)
{
	bool refuse = sim_spec_flag(spec, NULL);

	if (!sim_spec_done(spec))
		return;
	if (refuse)
		uv_unlisten(&kernel.netlink, UV_NETLINK_PATH);
	else if (kernel.netlink.fd < 0 && !uv_netlink_listen())
		sim_spec_error(spec, "%s", strerror(errno));
}

static void
update_counter_files(struct sim_spec *spec)
{
	for (unsigned int i = 0; i < kernel.device_count; i++) {
		if (kernel.devices[i].node.fd >= 0 && !uv_counters_create(&kernel.devices[i]))
			sim_spec_error(spec, "cannot write to %s", kernel.path);
	}
}

static void
set_layout(struct sim_spec *spec)
{
	static const char *const names[] = {
		[UV_COUNTERS_CURRENT] = "current", [UV_COUNTERS_HIDDEN] = "hidden",
		[UV_COUNTERS_OLD] = "old",	   [UV_COUNTERS_DOUBLED] = "doubled",
		[UV_COUNTERS_EXTRA] = "extra",
	};

	for (size_t layout = 0; layout < COUNT(names); layout++) {
		if (sim_spec_is(spec, NULL, names[layout]) && sim_spec_done(spec)) {
			kernel.faults.layout = layout;
			update_counter_files(spec);
			return;
		}
	}
	sim_spec_error(spec, "needs current, hidden, old, doubled or extra");
}

static void
set_lifespan(struct sim_spec *spec)
{
	uint64_t ms = sim_spec_required(spec, 0, 10000);

	if (!sim_spec_done(spec))
		return;
	kernel.faults.lifespan_ms = ms;
	update_counter_files(spec);
}

static void
name_counter(struct sim_spec *spec, char *fault)
{
	const char *name = sim_spec_text(spec, NULL);

	if (name == NULL ||
	    (!uv_counter_exists(name) && strcmp(name, "all") != 0 && strcmp(name, "none") != 0))
		sim_spec_error(spec, "needs a counter's name, all or none");
	else if (sim_spec_done(spec))
		snprintf(fault, UV_NAME_SIZE, "%s", name);
}

static void
set_missing(struct sim_spec *spec)
{
	name_counter(spec, kernel.faults.missing);
	update_counter_files(spec);
}

static void
set_unreadable(struct sim_spec *spec)
{
	name_counter(spec, kernel.faults.unreadable);
}

static void
set_garbage(struct sim_spec *spec)
{
	name_counter(spec, kernel.faults.garbage);
}

static const struct {
	const char *name;
	void (*apply)(struct sim_spec *spec);
} faults[] = {
	{"memlock", set_memlock},
	{"trap", set_trap},
	{"fail-command", fail_command},
	{"admin-delay", delay_commands},
	{"unplug", unplug},
	{"vfio-pci", unplug},
	{"plug", plug},
	{"node-denied", deny_node},
	{"no-netlink", refuse_netlink},
	{"hw-counters", set_layout},
	{"lifespan", set_lifespan},
	{"hw-counter-missing", set_missing},
	{"hw-counter-unreadable", set_unreadable},
	{"hw-counter-garbage", set_garbage},
};

bool
uv_fault(const char *text, FILE *why)
{
	int ret = sim_fabric_fault(kernel.fabric, text, why);
	struct sim_spec spec;

	if (ret != -ENOENT || !sim_spec_parse(&spec, text, why))
		return ret == 0;
	for (size_t i = 0; i < COUNT(faults); i++) {
		if (strcmp(faults[i].name, spec.name) == 0) {
			faults[i].apply(&spec);
			return !spec.failed;
		}
	}
	sim_spec_error(&spec, "no such fault; the simulator's guide lists them");
	return false;
}
