// Certificates that a test makes for itself.

#ifndef WEFT_TLS_TEST_CERTIFICATES_H_
#define WEFT_TLS_TEST_CERTIFICATES_H_

#include <gtest/gtest.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <memory>
#include <random>
#include <string>

#include "weft/base/fatal.h"

namespace weft::tls {

// A key and its certificate, also as files.
class Identity {
 public:
  // With no issuer it signs itself, and is an authority. It ends `days` from now.
  explicit Identity(const std::string& name, const Identity* issuer = nullptr,
                    const std::string& alternative_names = "", long days = 1) {
    constexpr long kDay = 24 * 60 * 60;
    const Identity& signer = issuer != nullptr ? *issuer : *this;
    X509* const own = certificate_.get();
    X509_set_version(own, X509_VERSION_3);
    ASN1_INTEGER_set(X509_get_serialNumber(own), std::random_device()());
    X509_gmtime_adj(X509_getm_notBefore(own), -10 * kDay);
    X509_gmtime_adj(X509_getm_notAfter(own), days * kDay);
    X509_NAME_add_entry_by_txt(X509_get_subject_name(own), "CN", MBSTRING_UTF8,
                               reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0);
    X509_set_issuer_name(own, X509_get_subject_name(signer.certificate_.get()));
    X509_set_pubkey(own, key_.get());
    extend(NID_basic_constraints, issuer != nullptr ? "CA:FALSE" : "critical,CA:TRUE");
    if (!alternative_names.empty()) extend(NID_subject_alt_name, alternative_names);
    internal::check(X509_sign(own, signer.key_.get(), EVP_sha256()) != 0, "cannot sign");

    using File = std::unique_ptr<BIO, decltype(&BIO_free)>;
    PEM_write_bio_X509(File(BIO_new_file(cert_file.c_str(), "w"), BIO_free).get(), own);
    PEM_write_bio_PrivateKey(File(BIO_new_file(key_file.c_str(), "w"), BIO_free).get(), key_.get(),
                             nullptr, nullptr, 0, nullptr, nullptr);
  }
  ~Identity() {
    std::remove(cert_file.c_str());
    std::remove(key_file.c_str());
  }

  const std::string cert_file =
      testing::TempDir() + std::to_string(std::random_device()()) + ".pem";
  const std::string key_file = cert_file + ".key";

 private:
  void extend(int kind, const std::string& value) {
    X509_EXTENSION* const extension = X509V3_EXT_conf_nid(nullptr, nullptr, kind, value.c_str());
    X509_add_ext(certificate_.get(), extension, -1);
    X509_EXTENSION_free(extension);
  }

  std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key_{EVP_EC_gen("P-256"), EVP_PKEY_free};
  std::unique_ptr<X509, decltype(&X509_free)> certificate_{X509_new(), X509_free};
};

}  // namespace weft::tls

#endif  // WEFT_TLS_TEST_CERTIFICATES_H_
