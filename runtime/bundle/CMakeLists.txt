kiln_add_component(kiln_bundle
  SOURCES BundleModule.cpp BundleSource.cpp Facts.cpp Matching.cpp
  LINKS kiln_launch)
