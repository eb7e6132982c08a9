// Reads the paired trials of `heptare analyze --format root`, and estimates each cell's overhead.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <stdexcept>
#include <string>
#include <tuple>
#include <vector>

#include <Math/QuantFuncMathCore.h>
#include <TFile.h>
#include <TLeaf.h>
#include <TTree.h>

namespace heptare {

struct Pair {
   std::string node, nodeType;
   int round;
   bool laterStage; // of a round that the first rounds asked for
   bool sequential; // of a campaign that stops as soon as its rounds are enough
   double value, baseline;
};

// One arm at one slot count.
struct Cell {
   std::string campaign, workload, kernel, arm, versus, pairing;
   int slots;
   std::vector<Pair> pairs;
   double mean = NAN, overheadPct = NAN, halfWidthPct = NAN;
};

// No job takes less than no time.
inline double LowPct(const Cell &cell)
{
   return std::max(cell.overheadPct - cell.halfWidthPct, -100.0);
}

struct Metric {
   std::string name, unit, better;
};

inline TTree &Tree(TFile &file, const char *name)
{
   auto *tree = file.Get<TTree>(name);
   if (!tree)
      throw std::runtime_error(std::string("it has no tree ") + name +
                               "\n  fix: write it with heptare analyze --format root");
   return *tree;
}

inline std::string Text(TTree &tree, const char *branch)
{
   return static_cast<const char *>(tree.GetLeaf(branch)->GetValuePointer());
}

inline Metric FindMetric(TFile &file, const std::string &name)
{
   TTree &tree = Tree(file, "metrics");
   std::string known;
   for (Long64_t entry = 0; entry < tree.GetEntries(); ++entry) {
      tree.GetEntry(entry);
      if (Text(tree, "metric") == name)
         return {name, Text(tree, "unit"), Text(tree, "better")};
      known += " " + Text(tree, "metric");
   }
   throw std::runtime_error("it has no metric " + name + "\n  fix: pass one of" + known);
}

// The arms keep the order in which they come in the file.
inline std::vector<Cell> ReadCells(TFile &file, const Metric &metric)
{
   TTree &tree = Tree(file, "trials");
   TLeaf *value = tree.GetLeaf(metric.name.c_str());
   TLeaf *baseline = tree.GetLeaf(("baseline_" + metric.name).c_str());
   TLeaf *sequential = tree.GetLeaf("sequential");
   std::map<std::string, size_t> arms;
   std::map<std::tuple<std::string, std::string, std::string, int, size_t, std::string>, Cell> found;
   for (Long64_t entry = 0; value && baseline && entry < tree.GetEntries(); ++entry) {
      tree.GetEntry(entry);
      if (std::isnan(value->GetValue()) || std::isnan(baseline->GetValue()))
         continue;
      const Cell cell{Text(tree, "campaign"), Text(tree, "workload"),
                      Text(tree, "kernel"),   Text(tree, "arm"),
                      Text(tree, "versus"),   tree.GetLeaf("pairing") ? Text(tree, "pairing") : "whole",
                      int(tree.GetLeaf("slots")->GetValue()), {}};
      const size_t arm = arms.emplace(cell.arm, arms.size()).first->second;
      const auto key = std::make_tuple(cell.campaign, cell.workload, cell.kernel, cell.slots, arm, cell.pairing);
      found.emplace(key, cell).first->second.pairs.push_back(
         {Text(tree, "node"), Text(tree, "node_type"),
          int(tree.GetLeaf("round")->GetValue()), tree.GetLeaf("later_stage")->GetValue() != 0,
          sequential && sequential->GetValue() != 0, value->GetValue(), baseline->GetValue()});
   }
   std::vector<Cell> cells;
   for (auto &keyed : found)
      cells.push_back(std::move(keyed.second));
   return cells;
}

// The mean of each independent unit: the node if there are several, else the round.
inline std::vector<Pair> Units(const std::vector<Pair> &pairs)
{
   const bool byNode = std::any_of(pairs.begin(), pairs.end(), [&](const Pair &pair) {
      return pair.node != pairs[0].node || pair.nodeType != pairs[0].nodeType;
   });
   std::map<std::tuple<std::string, std::string, int>, std::vector<const Pair *>> members;
   for (const Pair &pair : pairs)
      members[{pair.node, pair.nodeType, byNode ? 0 : pair.round}].push_back(&pair);
   std::vector<Pair> units;
   for (const auto &[key, group] : members) {
      const auto &[node, nodeType, round] = key;
      Pair unit{node, nodeType, round, !byNode && group[0]->laterStage, !byNode && group[0]->sequential, 0, 0};
      for (const Pair *pair : group) {
         unit.value += pair->value / group.size();
         unit.baseline += pair->baseline / group.size();
      }
      units.push_back(unit);
   }
   return units;
}

inline double Mean(const std::vector<Pair> &units, double Pair::*side)
{
   double sum = 0;
   for (const Pair &unit : units)
      sum += unit.*side;
   return sum / units.size();
}

// R - 1 +- t * sd(arm - R * baseline) / (sqrt(n) * mean(baseline)), with R the ratio of the means.
// Where the first rounds decided how many would follow, they alone supply sd and t (Stein).
// Where the rounds went on until they were enough, t is that of a 96.5% interval.
inline void Estimate(Cell &cell, const Metric &metric)
{
   const std::vector<Pair> units = Units(cell.pairs);
   cell.mean = Mean(units, &Pair::value);
   const bool rate = metric.better == "higher"; // its overhead is the extra time
   const auto cost = rate ? &Pair::baseline : &Pair::value, base = rate ? &Pair::value : &Pair::baseline;
   if (cell.arm == cell.versus || metric.better.empty() || !(Mean(units, base) > 0))
      return;
   cell.overheadPct = 100 * (Mean(units, cost) / Mean(units, base) - 1);

   std::vector<Pair> first;
   std::copy_if(units.begin(), units.end(), std::back_inserter(first),
                [](const Pair &unit) { return !unit.laterStage; });
   if (first.size() < 2)
      return;
   const double ratio = Mean(first, cost) / Mean(first, base), freedom = first.size() - 1;
   double squares = 0;
   for (const Pair &unit : first)
      squares += std::pow(unit.*cost - ratio * unit.*base, 2);
   const double t = ROOT::Math::tdistribution_quantile(first[0].sequential ? 0.9825 : 0.975, freedom);
   cell.halfWidthPct = 100 * t * std::sqrt(squares / freedom / units.size()) / Mean(first, base);
}

} // namespace heptare
