// The adapters and GPUs on the PCI bus, which tell what each port is for.
#include <algorithm>
#include <map>

#include "collect/pci/bus_reader.hpp"
#include "collect/source.hpp"

namespace verbena {
namespace {

class BusReader {
 public:
  explicit BusReader(CollectOptions collect_options) : options(std::move(collect_options)) {}

  Result<> read() {
    auto functions = read_pci_bus(options.root);
    if (!functions) {
      latest.set(std::make_shared<PciBus>(PciBus{functions.error()}));
      return fail(functions.error());
    }
    // A sick adapter may never give its data, so the first reading goes out without them.
    if (!latest.get()) latest.set(std::make_shared<PciBus>(PciBus{*functions}));
    add_product_data(*functions);
    latest.set(std::make_shared<PciBus>(PciBus{std::move(*functions)}));
    return {};
  }

  const CollectOptions options;
  Latest<PciBus> latest;

 private:
  // The firmware gives these four bytes at a time. So they are read once, and only where they decide
  // something: on a card of several InfiniBand functions, or to find the card of a function that has no RDMA
  // device.
  void add_product_data(std::vector<BusFunction>& functions) {
    const auto is_connectx = [](const BusFunction& one) {
      return one.is_adapter() && one.vendor == kMellanoxVendor;
    };
    const bool any_bare = std::ranges::any_of(functions, [&](const BusFunction& one) {
      return is_connectx(one) && !one.has_rdma_device && one.link.address.ends_with(".0");
    });
    for (std::size_t i = 0; i < functions.size(); ++i) {
      BusFunction& function = functions[i];
      const auto is_later = [&](std::size_t at) {
        return at < functions.size() && !functions[at].link.address.ends_with(".0");
      };
      const bool shares_card = function.kind == BusKind::infiniband && (is_later(i) || is_later(i + 1));
      if (!is_connectx(function) || function.driver.empty() || !(any_bare || shares_card)) continue;
      const auto [place, added] = product_data_.try_emplace(function.link.address);
      if (added)
        place->second =
            options.root.read(kPciDevices + function.link.address + "/vpd", 32 * kKiB).value_or("");
      function.serial = vpd_field(place->second, "SN");
      function.manages_nvlink = place->second.find("SMDL=SW_MNG") != std::string::npos;
    }
  }

  std::map<std::string, std::string> product_data_;  // by address
};

class PciSource final : public Source {
 public:
  explicit PciSource(const CollectOptions& options) : reader_(std::make_shared<BusReader>(options)) {}

  void start(Parts parts, Lanes& lanes) override {
    if (!has(parts, Parts::configuration)) return;
    lanes.submit({"pci", "pci", "", reader_->options.timeout, [reader = reader_] { return reader->read(); }});
  }

  void fill(Snapshot& snapshot, const Lanes& /*lanes*/) override { snapshot.pci = reader_->latest.get(); }

 private:
  std::shared_ptr<BusReader> reader_;
};

}  // namespace

std::unique_ptr<Source> make_pci_source(const CollectOptions& options) {
  return std::make_unique<PciSource>(options);
}

}  // namespace verbena
