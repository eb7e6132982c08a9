// Reads what a simulation reads as it starts, and simulates nothing. Run it as: root -l -b -q load.C
//
//   LOAD_LIBRARY  a library to load, with all that it needs
//   LOAD_DATA     a folder of small files, each of which is read

void fail(const char *what)
{
   Error("load", "cannot read %s", what);
   gSystem->Exit(1);
}

void load()
{
   const TString library = gSystem->Getenv("LOAD_LIBRARY"), data = gSystem->Getenv("LOAD_DATA");
   if (gSystem->Load(library) < 0)
      fail("LOAD_LIBRARY");
   void *folder = gSystem->OpenDirectory(data);
   if (!folder)
      fail("LOAD_DATA");

   char buffer[8192];
   size_t total = 0;
   while (const char *name = gSystem->GetDirEntry(folder)) {
      if (name[0] == '.')
         continue;
      FILE *file = fopen(data + "/" + name, "r");
      if (!file)
         fail(name);
      while (size_t size = fread(buffer, 1, sizeof buffer, file))
         total += size;
      fclose(file);
   }
   printf("%zu bytes\n", total);
   gSystem->Exit(0);
}
