// The figures that heptare's answer rests on, computed again from the paired trials.
#pragma once

#include <cstdio>

#include "cells.h"

namespace heptare {

// One row of the tree named headlines.
struct Headline {
   Cell cell; // with heptare's own figures, and no pairs
   std::string metric, compares, node, nodeType, verdict;
   int pairs;
};

// A file that an earlier heptare wrote has none.
inline std::vector<Headline> ReadHeadlines(TFile &file)
{
   std::vector<Headline> headlines;
   auto *tree = file.Get<TTree>("headlines");
   for (Long64_t entry = 0; tree && entry < tree->GetEntries(); ++entry) {
      tree->GetEntry(entry);
      const auto number = [&](const char *branch) { return tree->GetLeaf(branch)->GetValue(); };
      Cell cell{Text(*tree, "campaign"), Text(*tree, "workload"), Text(*tree, "kernel"),
                Text(*tree, "arm"),      Text(*tree, "versus"),   Text(*tree, "pairing"),
                int(number("slots")),    {}};
      cell.overheadPct = number("overhead_pct");
      cell.halfWidthPct = number("ci_high_pct") - cell.overheadPct;
      headlines.push_back({cell, Text(*tree, "metric"), Text(*tree, "compares"), Text(*tree, "node"),
                           Text(*tree, "node_type"), Text(*tree, "verdict"), int(number("pairs"))});
   }
   return headlines;
}

// Returns false, and leaves heptare's figures, if the trials do not hold that headline's pairs.
inline bool Recompute(Headline &headline, const std::vector<Cell> &cells, const Metric &metric)
{
   const auto key = [](const Cell &c) {
      return std::tie(c.campaign, c.workload, c.kernel, c.arm, c.pairing, c.slots);
   };
   Cell again = headline.cell;
   for (const Cell &cell : cells) {
      if (key(cell) != key(headline.cell))
         continue;
      for (const Pair &pair : cell.pairs)
         if ((headline.node.empty() || pair.node == headline.node) &&
             (headline.nodeType.empty() || pair.nodeType == headline.nodeType))
            again.pairs.push_back(pair);
   }
   if (headline.compares != "arm" || again.pairs.empty() || int(again.pairs.size()) != headline.pairs)
      return false;
   again.overheadPct = again.halfWidthPct = NAN;
   Estimate(again, metric);
   headline.cell = again;
   return true;
}

inline void PrintHeadlines(TFile &file)
{
   std::map<std::string, std::vector<Cell>> cellsByMetric;
   for (Headline &headline : ReadHeadlines(file)) {
      const Cell &cell = headline.cell;
      if (std::isnan(cell.overheadPct))
         continue;
      const Metric metric = FindMetric(file, headline.metric);
      if (cellsByMetric.empty())
         printf("\nThe headlines, with their 95%% intervals and heptare's verdicts\n");
      if (!cellsByMetric.count(metric.name))
         cellsByMetric[metric.name] = ReadCells(file, metric);
      const bool computed = Recompute(headline, cellsByMetric[metric.name], metric);

      std::string where;
      for (const std::string &word :
           {cell.campaign, cell.workload, cell.kernel, headline.nodeType, headline.node})
         where += word.empty() ? "" : word + ", ";
      printf("%s against %s (%s%s, slots %d): %+.4f%%", cell.arm.c_str(), cell.versus.c_str(),
             where.c_str(), metric.name.c_str(), cell.slots, cell.overheadPct);
      if (!std::isnan(cell.halfWidthPct))
         printf(" [%+.4f%%, %+.4f%%]", LowPct(cell), cell.overheadPct + cell.halfWidthPct);
      printf(", %s%s\n", headline.verdict.empty() ? "no verdict" : headline.verdict.c_str(),
             computed ? "" : " (as heptare stored it)");
   }
}

} // namespace heptare
