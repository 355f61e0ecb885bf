// Reads the cost meter.
#pragma once

#include "check.h"

#include <sstream>
#include <string>

extern "C" void cuGpusimCost(const char *label);

// What the meter prints now.
struct Report {
    std::string text;

    Report()
    {
        FILE *log = std::tmpfile();
        CHECK(log);
        std::fflush(stdout);
        int saved = dup(STDOUT_FILENO);
        dup2(fileno(log), STDOUT_FILENO);
        cuGpusimCost("test");
        dup2(saved, STDOUT_FILENO);
        close(saved);
        char output[4096] = {};
        CHECK(pread(fileno(log), output, sizeof output - 1, 0) >= 0);
        std::fclose(log);
        text = output;
    }

    // The device's line must have each of these fields.
    const Report &expect(int device, const std::string &fields) const
    {
        size_t at = text.find("cost test device=" + std::to_string(device) + " ");
        std::string line = at == text.npos ? "" : text.substr(at, text.find('\n', at) - at) + " ";
        std::istringstream words(fields);
        for (std::string field; words >> field;) {
            bool found = line.find(" " + field + " ") != line.npos;
            if (!found)
                std::fprintf(stderr, "expected %s for device %d in:\n%s", field.c_str(), device,
                             text.c_str());
            CHECK(found);
        }
        return *this;
    }

    // Launches, hops, reads, fences and round trips to pinned memory.
    const Report &chain(int device, int launches, int hops, int reads, int fences, int pcie) const
    {
        char fields[128];
        std::snprintf(fields, sizeof fields, "launches=%d hops=%d reads=%d fences=%d pcie=%d",
                      launches, hops, reads, fences, pcie);
        return expect(device, fields);
    }
};
